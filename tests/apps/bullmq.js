import assert from 'node:assert/strict';
import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';
import Redis from 'ioredis';
import { until } from './until.js';

const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const opened = [];
function open(part) {
  part.on('error', (error) => { throw error; });
  opened.push(part);
  return part;
}

const order = [];
const processors = {
  square: (job) => job.data.n ** 2,
  clock: () => Date.now(),
  ranked: (job) => order.push(job.opts.priority),
  broken: () => { throw new Error('broken'); },
  async flaky(job) {
    await job.log(`attempt ${job.attemptsMade}`);
    await job.updateProgress(job.attemptsMade);
    if (job.attemptsMade < 2) throw new Error('not yet');
    return job.attemptsMade;
  },
  sum: async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b),
};
const work = (name, options) => open(new Worker(name, (job) => processors[job.name](job), { connection, ...options }));
const queue = open(new Queue('main', { connection }));
const events = open(new QueueEvents('main', { connection, lastEventId: '0' }));
const result = (job) => job.waitUntilFinished(events, 30_000);
work('main', { concurrency: 8 });
work('main', { concurrency: 8 });

const numbers = [...Array(500).keys()];
const jobs = await queue.addBulk(numbers.map((n) => ({ name: 'square', data: { n } })));
await until('all are squared', async () => (await queue.getCompletedCount()) === jobs.length);
assert.deepEqual((await queue.getCompleted()).map((job) => job.returnvalue).sort((a, b) => a - b), numbers.map((n) => n * n));

const delayed = await queue.add('clock', {}, { delay: 300 });
assert.ok((await result(delayed)) >= delayed.timestamp + 300);
const distant = await queue.add('clock', {}, { delay: 3_600_000, deduplication: { id: 'once' } });
assert.equal((await queue.add('clock', {}, { deduplication: { id: 'once' } })).id, distant.id);
assert.equal(await distant.getState(), 'delayed');
await distant.promote();
await result(distant);

const flaky = await queue.add('flaky', {}, { attempts: 3, backoff: { type: 'exponential', delay: 30 } });
assert.equal(await result(flaky), 2);
assert.deepEqual((await queue.getJobLogs(flaky.id)).logs, ['attempt 0', 'attempt 1', 'attempt 2']);
await assert.rejects(result(await queue.add('broken', {}, { attempts: 2 })), /broken/);
assert.equal(await queue.getFailedCount(), 1);

const square = (n) => ({ name: 'square', queueName: 'leaves', data: { n } });
const sum = (...children) => ({ name: 'sum', queueName: 'main', children });
const flow = await open(new FlowProducer({ connection })).add(sum(sum(square(1), square(2)), square(3)));
assert.equal(await flow.job.getState(), 'waiting-children');
work('leaves', { limiter: { max: 2, duration: 100 } });
assert.equal(await result(flow.job), 14);

const ranked = open(new Queue('ranked', { connection }));
await ranked.pause();
for (const priority of [3, 1, 2]) await ranked.add('ranked', {}, { priority });
work('ranked');
await ranked.resume();
await until('all ranks have run', () => order.length === 3);
assert.deepEqual(order, [1, 2, 3]);
await ranked.upsertJobScheduler('tick', { every: 100, limit: 3 }, { name: 'clock' });
await until('it has ticked', async () => (await ranked.getCompletedCount()) === 6);

// A worker takes a job and falls silent, and another recovers it.
const stalled = open(new Queue('stalled', { connection }));
await stalled.add('square', { n: 7 });
const silent = open(new Worker('stalled', null, { connection, lockDuration: 100, skipStalledCheck: true }));
assert.equal((await silent.getNextJob('token')).data.n, 7);
work('stalled', { stalledInterval: 100 });
await until('it is recovered', async () => (await stalled.getCompletedCount()) === 1);

assert.equal((await queue.getWorkers()).length, 2);
assert.equal((await queue.clean(0, 100, 'completed')).length, 100);
await Promise.all(opened.filter((part) => part !== queue).map((part) => part.close()));
await queue.obliterate();
assert.deepEqual(await connection.keys('bull:main:*'), []);
await queue.close();
await connection.quit();
console.log('done');
