import os
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker, get_current_job
from until import until


def square(n):
    return n * n


def total():
    return sum(job.return_value() for job in get_current_job().fetch_dependencies())


def clock():
    return time.time()


def flaky():
    attempts = get_current_job().connection.incr("attempts")
    assert attempts == 3
    return attempts


def broken():
    raise ValueError("broken")


def result(job):
    until(f"{job.func_name} has finished", lambda: job.is_finished)
    return job.return_value()


def main():
    queue = Queue(connection=Redis.from_url(os.environ["REDIS_URL"]))
    squares = queue.enqueue_many([Queue.prepare_data(square, (n,)) for n in range(20)])
    assert result(queue.enqueue(total, depends_on=squares)) == 2470
    start = time.time()
    assert result(queue.enqueue_in(timedelta(seconds=2), clock)) >= start + 1  # RQ rounds down to seconds.
    assert result(queue.enqueue(flaky, retry=Retry(max=2))) == 3
    failed = queue.enqueue(broken)
    until("it has failed", lambda: failed in queue.failed_job_registry)
    assert "ValueError: broken" in failed.latest_result().exc_string
    assert [worker.successful_job_count for worker in Worker.all(queue=queue)] == [23]
    print("done")
