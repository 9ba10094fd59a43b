import os
import time

from celery import Celery, chord, group
from until import until

app = Celery("celery_jobs", broker=os.environ["REDIS_URL"] + "/0", backend=os.environ["REDIS_URL"] + "/1")
app.conf.task_acks_late = True


@app.task
def square(n):
    return n * n


@app.task
def total(numbers):
    return sum(numbers)


@app.task
def clock():
    return time.time()


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries


@app.task
def broken():
    raise ValueError("broken")


def main():
    assert group(square.s(n) for n in range(100))().get(timeout=60) == [n * n for n in range(100)]
    assert chord(square.s(n) for n in range(10))(total.s()).get(timeout=30) == 285
    assert (square.s(2) | square.s() | square.s())().get(timeout=30) == 256
    start = time.time()
    assert clock.apply_async(countdown=0.5, priority=3).get(timeout=30) >= start + 0.5
    assert flaky.delay().get(timeout=30) == 2
    assert isinstance(broken.delay().get(timeout=30, propagate=False), ValueError)
    until("the worker answers a broadcast", lambda: app.control.ping(limit=1))
    until("every task is acknowledged", lambda: not app.connection().default_channel.client.exists("unacked"))
    print("done")
