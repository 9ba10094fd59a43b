import assert from 'node:assert/strict';
import { once } from 'node:events';
import Redis from 'ioredis';

// Counts in many slots until its input ends. Any error, or a count that is off, ends it early.
const { hostname, port } = new URL(process.env.REDIS_URL);
const cluster = new Redis.Cluster([{ host: hostname, port: Number(port) }]);
cluster.defineCommand('bump', { numberOfKeys: 1, lua: "return redis.call('INCR', KEYS[1])" });

let running = true;
once(process.stdin.resume(), 'end').then(() => (running = false));

const tags = process.argv.slice(2);
async function count(name, step) {
  for (let round = 1; running; round++) {
    for (const tag of tags) assert.equal(await step(`ioredis:${name}:{${tag}}`), round);
  }
}

await cluster.ping();
console.log('ready');
await Promise.all([
  count('string', (key) => cluster.incr(key)),
  count('script', (key) => cluster.bump(key)),
  count('hash', (key) => cluster.hincrby(key, 'field', 1)),
]);
await cluster.quit();
console.log('done');
