# mypy: ignore-errors
"""Enqueues jobs that nobody runs, and writes their rate to the file `rate`: enqueue_app.py WHO COUNT [URL]

Each function sets its library up with durable commits, and returns one that enqueues so many.
"""

import sqlite3
import sys
import time
from pathlib import Path

_DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"


def job(number):
    pass


def each(enqueue):
    return lambda numbers: [enqueue(number) for number in numbers]


def bare_insert():
    db = sqlite3.connect("floor.db", isolation_level=None)
    db.executescript(f"{_DURABLE}; CREATE TABLE jobs (number)")
    return each(lambda number: db.execute("INSERT INTO jobs VALUES (?)", [number]))


def huey():
    from huey import SqliteHuey

    return each(SqliteHuey(filename="huey.db", fsync=True).task()(job))


def apscheduler():
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler
    from sqlalchemy import create_engine, event

    engine = create_engine("sqlite:///jobs.db")
    event.listen(engine, "connect", lambda connection, _: connection.executescript(_DURABLE))
    scheduler = BackgroundScheduler(jobstores={"default": SQLAlchemyJobStore(engine=engine)}, timezone="UTC")
    scheduler.start(paused=True)
    return each(lambda number: scheduler.add_job(job, args=[number]))


def procrastinate(url):
    from procrastinate import App, SyncPsycopgConnector

    app = App(connector=SyncPsycopgConnector(conninfo=url)).open()
    app.schema_manager.apply_schema()
    task = app.task(name="job")(job)
    return lambda numbers: task.batch_defer(*({"number": number} for number in numbers))


def recur(db):
    from recur import Recur

    state = Recur(db)
    return each(lambda number: state.trigger("job", args=[number]))


def recur_in_bulk(db):
    from recur import Recur

    state = Recur(db)
    return lambda numbers: state.trigger_many({"job": "job", "args": {"number": n}} for n in numbers)


def main(who, count, *arguments):
    enqueue = globals()[who](*arguments)
    enqueue(range(-20, 0))
    began = time.perf_counter()
    enqueue(range(int(count)))
    Path("rate").write_text(str(int(count) / (time.perf_counter() - began)))


main(*sys.argv[1:])
