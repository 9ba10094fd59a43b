import { setTimeout as sleep } from 'node:timers/promises';

// Waits for something that happens in the background.
export async function until(what, happened) {
  for (const deadline = Date.now() + 30_000; !(await happened()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
  }
}
