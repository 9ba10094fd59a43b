import assert from 'node:assert/strict';
import { BasicClientSideCache, createClient, WatchError } from 'redis';
import { until } from './until.js';

const connect = (options) => createClient({ url: process.env.REDIS_URL, ...options }).connect();

for (const RESP of [2, 3]) {
  const [client, other] = [await connect({ RESP }), await connect({ RESP })];
  await client.flushAll();

  await Promise.all([...Array(1000).keys()].map((n) => client.zAdd('board', { score: n / 2, value: `p${n}` })));
  assert.deepEqual(await client.zRangeWithScores('board', 0, 0, { REV: true }), [{ value: 'p999', score: 499.5 }]);
  const scanned = new Set();
  for await (const members of client.zScanIterator('board')) members.forEach(({ value }) => scanned.add(value));
  assert.equal(scanned.size, 1000);

  await client.hSet('user', { name: 'kim', token: 't' });
  assert.deepEqual(await client.hExpire('user', ['token', 'none'], 100), [1, -2]);
  assert.deepEqual({ ...(await client.hGetAll('user')) }, { name: 'kim', token: 't' });

  await client.xGroupCreate('work', 'crew', '0', { MKSTREAM: true });
  const read = other.xReadGroup('crew', 'w1', { key: 'work', id: '>' }, { BLOCK: 30_000 });
  const id = await client.xAdd('work', '*', { job: '1' });
  assert.equal((await read)[0].messages[0].id, id);
  assert.equal((await client.xInfoGroups('work'))[0].pending, 1);

  await client.bf.reserve('seen', 0.001, 1000);
  await client.bf.add('seen', 'a');
  assert.deepEqual(await client.bf.mExists('seen', ['a', 'b']), [true, false]);
  assert.equal((await client.bf.info('seen')).Capacity, 1000);

  await client.watch('n');
  await other.set('n', '5');
  await assert.rejects(client.multi().incr('n').exec(), WatchError);
  assert.deepEqual(await client.multi().incr('n').get('n').exec(), [6, '6']);
  await other.clientSetName(`other${RESP}`);
  assert.ok((await client.clientList()).some(({ name }) => name === `other${RESP}`));

  const heard = [];
  await other.subscribe('news', (message) => heard.push(message));
  await client.publish('news', 'rain');
  await until('the message comes', () => heard[0] === 'rain');
  await Promise.all([client.close(), other.close()]);
}

const cache = new BasicClientSideCache();
const [cached, writer] = [await connect({ RESP: 3, clientSideCache: cache }), await connect()];
assert.deepEqual([await cached.get('n'), await cached.get('n')], ['6', '6']);
assert.equal(cache.stats().hitCount, 1);
await writer.set('n', '7');
await until('the cache is invalidated', async () => (await cached.get('n')) === '7');
await Promise.all([cached.close(), writer.close()]);
console.log('done');
