import os
from concurrent.futures import ThreadPoolExecutor

import redis
from redis.cache import CacheConfig
from until import until


def connect(**options):
    return redis.Redis.from_url(os.environ["REDIS_URL"], decode_responses=True, **options)


def exercise(r):
    r.flushall()
    with r.pipeline(transaction=False) as pipe:
        for n in range(2000):
            pipe.hset("big", f"f{n}", n)
        assert pipe.execute() == [1] * 2000
    assert dict(r.hscan_iter("big")) == {f"f{n}": str(n) for n in range(2000)}

    def increment(pipe):
        n = int(pipe.get("watched") or 0)
        pipe.multi()
        pipe.set("watched", n + 1)

    def contend(_):
        r.transaction(increment, "watched")
        with r.lock("lock", timeout=30, sleep=0.002):
            r.set("locked", int(r.get("locked") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(100)))
    assert r.mget("watched", "locked") == ["100", "100"]

    r.zadd("board", {"a": 1.5, "b": float("inf")})
    assert [tuple(pair) for pair in r.zrange("board", 0, -1, withscores=True)] == [("a", 1.5), ("b", float("inf"))]
    r.restore("copy", 0, r.dump("big"))
    assert r.hgetall("copy") == r.hgetall("big")
    r.geoadd("stops", [126.9707, 37.5547, "north", 127.1001, 37.5133, "east"])
    assert r.geodist("stops", "north", "east", "km") == 12.3073

    entry = r.xadd("work", {"job": 1})
    r.xgroup_create("work", "crew", 0)
    r.xreadgroup("crew", "w1", {"work": ">"})
    assert r.xautoclaim("work", "crew", "w2", 0)[1] == [(entry, {"job": "1"})]
    assert r.xinfo_stream("work", full=True)["length"] == 1

    # These replies go through parsers of the client's own.
    assert r.info()["db0"]["keys"] == r.dbsize()
    assert r.client_info()["lib-name"].startswith("redis-py")
    assert r.client_id() in [int(client["id"]) for client in r.client_list()]
    assert r.command()["get"]["arity"] == 2
    assert "on" in r.acl_getuser("default")["flags"]
    assert r.memory_usage("big") > 2000 and r.memory_stats()["keys.count"] == r.dbsize()
    r.config_set("slowlog-log-slower-than", 0)
    r.echo("slow")
    assert r.slowlog_get(1)[0]["command"] in ("ECHO slow", b"ECHO slow")

    r.config_set("notify-keyspace-events", "Ex")
    with r.pubsub() as subscriber:
        subscriber.subscribe("__keyevent@0__:expired")
        assert subscriber.get_message(timeout=30)["type"] == "subscribe"
        r.set("brief", 1, px=10)
        assert subscriber.get_message(timeout=30)["data"] == "brief"


for protocol in (2, 3):
    exercise(connect(protocol=protocol))

cached, writer = connect(protocol=3, cache_config=CacheConfig()), connect()
before = writer.info("commandstats")["cmdstat_get"]["calls"]
assert [cached.get("locked") for _ in range(5)] == ["100"] * 5
assert writer.info("commandstats")["cmdstat_get"]["calls"] == before + 1
writer.set("locked", "new")
until("the cache is invalidated", lambda: cached.get("locked") == "new")
print("done")
