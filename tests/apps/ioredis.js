import assert from 'node:assert/strict';
import { once } from 'node:events';
import Redis from 'ioredis';

const redis = new Redis(process.env.REDIS_URL, { enableAutoPipelining: true, db: 3 });
const other = redis.duplicate({ enableAutoPipelining: false });

await Promise.all([...Array(2000).keys()].map((n) => redis.set(`key:${n}`, n)));
const scanned = new Set((await redis.scanStream({ match: 'key:*', count: 100 }).toArray()).flat());
assert.equal(scanned.size, 2000);

const bytes = Buffer.alloc(1 << 20, Buffer.from([0, 255, 13, 10]));
await redis.set('bytes', bytes);
assert.ok(bytes.equals(await redis.getBuffer('bytes')));
await redis.hset('user', { name: 'kim', visits: 1 });
assert.deepEqual(await redis.hgetall('user'), { name: 'kim', visits: '1' });

const [first, second, third] = await redis.multi().incr('n').lpush('n', 'x').incr('n').exec();
assert.deepEqual([first, third], [[null, 1], [null, 2]]);
assert.match(second[0].message, /^WRONGTYPE/);

redis.defineCommand('twice', { numberOfKeys: 1, lua: "return 2 * redis.call('GET', KEYS[1])" });
assert.deepEqual([await redis.twice('n'), await redis.twice('key:21')], [4, 42]);

const popped = other.blpop('jobs', 30);
await redis.rpush('jobs', 'a');
assert.deepEqual(await popped, ['jobs', 'a']);

const monitor = await redis.monitor();
const seen = new Promise((resolve) => monitor.on('monitor', (_, args) => args[0] === 'echo' && resolve(args)));
await redis.echo('hello');
assert.deepEqual(await seen, ['echo', 'hello']);
monitor.disconnect();

// The client connects again by itself, and returns to its database.
const ready = once(other, 'ready');
assert.equal(await redis.client('KILL', 'ID', await other.client('ID')), 1);
await ready;
assert.equal(await other.get('n'), '2');

await other.psubscribe('news.*');
const message = once(other, 'pmessage');
assert.equal(await redis.publish('news.today', 'rain'), 1);
assert.deepEqual(await message, ['news.*', 'news.today', 'rain']);

await Promise.all([redis.quit(), other.quit()]);
console.log('done');
