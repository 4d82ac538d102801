# mypy: ignore-errors
"""An application around APScheduler, run by the peers' interpreter: apscheduler_app.py WORKERS [PRELOAD…]

With modules to preload, Python jobs are forked from a fork server, and not started afresh.
"""

import json
import os
import signal
import subprocess
import sys


def spawn(argv):
    subprocess.run(argv, capture_output=True, check=True)


def forking_executor(workers, preload):
    from multiprocessing import forkserver, get_context

    from apscheduler.executors.pool import ProcessPoolExecutor

    context = get_context("forkserver")
    # All that a worker would otherwise import for itself.
    own = ["apscheduler.executors.pool", "apscheduler.job", "apscheduler.triggers.cron"]
    context.set_forkserver_preload([*own, "json", "pkgutil", "runpy", *preload])
    forkserver.ensure_running()
    return ProcessPoolExecutor(workers, {"mp_context": context, "max_tasks_per_child": 1})


def main(workers, *preload):
    from apscheduler.executors.pool import ThreadPoolExecutor
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler
    from sqlalchemy import create_engine, event

    sys.path.insert(0, os.getcwd())
    is_first_launch = not os.path.exists("jobs.db")
    engine = create_engine("sqlite:///jobs.db")
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
    event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    executor = forking_executor(int(workers), preload) if preload else ThreadPoolExecutor(workers)
    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(engine=engine)},
        executors={"default": executor},
        job_defaults={"misfire_grace_time": None},
        timezone="UTC",
    )
    scheduler.start(paused=True)
    if is_first_launch:
        with open("jobs.jsonl") as lines:
            for name, cron, module, argv in map(json.loads, lines):
                fields = dict(zip(("second", "minute", "hour", "day", "month"), cron.split(), strict=False))
                function, args = (f"{module}:record", []) if preload else (spawn, [argv])
                scheduler.add_job(function, "cron", args, id=name, **fields)
    scheduler.resume()
    open("ready", "w").close()
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
