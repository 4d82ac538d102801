# mypy: ignore-errors
"""Run by the peers' interpreter: rq_app.py SOCKET [COUNT]. It enqueues COUNT jobs, or else is a worker."""

import sys

import quick_job
from redis import Redis
from rq import Queue, Worker


def main(address, count=None):
    queue = Queue(connection=Redis(unix_socket_path=address))
    if count:
        queue.enqueue_many([Queue.prepare_data(quick_job.record, [number]) for number in range(int(count))])
    else:
        Worker([queue], connection=queue.connection).work()


main(*sys.argv[1:])
