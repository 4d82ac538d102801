# mypy: allow-untyped-calls
"""Several runners on PostgreSQL. The server has its defaults, fsync among them.

The server, the runners and the jobs all share this machine's cores, so more runners add no more CPU.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks import processes, saturation
from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur, entries
from benchmarks.report import Row
from benchmarks.scratch import Scratch
from benchmarks.work import EACH_SECOND, Job, idle_jobs
from tests.support.postgres import Server, find_programs


def runners(_: Bench) -> Iterator[Row]:
    recur, figures, costs, up = Recur(), {}, {}, 0
    with on_postgres() as (scratch, server):
        recur.write(scratch, entries(idle_jobs(98_000)) | saturation.busy_entries(2000))
        recur.timed(scratch, "sync")
        for wanted in (1, 2, 4):
            for _runner in range(wanted - up):
                recur.start(scratch, "--no-sync")
            up = wanted
            used, started = _server_cpu(), len(scratch.starts())
            figures[f"{up}:"] = saturation.runs_per_second(scratch)
            spent = sum(seconds - used.get(pid, 0) for pid, seconds in _server_cpu().items())
            costs[f"{up}:"] = spent / (len(scratch.starts()) - started)
    yield Row(f"runs on {server}, 2,000 of 100,000 schedules always due, by the runners", "a second", figures)
    yield Row("the server's CPU for each of those runs, by the runners", "ms", costs)


def _server_cpu() -> dict[int, float]:
    def is_postgres(pid: int) -> bool:
        with suppress(OSError):
            return Path(f"/proc/{pid}/comm").read_text() == "postgres\n"
        return False

    return processes.cpu_seconds(filter(is_postgres, processes.descendants()))


def takeover(_: Bench) -> Iterator[Row]:
    """A runner is killed in the middle of a job. To recur, another spool means another host."""
    for where, spool, outcome, words in [
        ("the same host", "first", "its job is adopted", "adopted from an earlier runner"),
        ("another host", "second", "its job is reported stranded", "has been silent since"),
    ]:
        with on_postgres() as (scratch, server):
            lateness, noticed = _kill_one_of_two(scratch, spool, words)
        figures = {"slots are at worst late by": lateness, f"{outcome} after": noticed}
        yield Row(f"a runner on {server} is killed, with a second on {where}", "s", figures)


def _kill_one_of_two(scratch: Scratch, spool: str, words: str) -> tuple[float, float]:
    recur = Recur()
    recur.define(scratch, [Job("tick", EACH_SECOND), Job("long", "@yearly", ": > going; exec sleep 600")])
    doomed = recur.start(scratch, RECUR_SPOOL=str(scratch.folder / "first"))
    recur.timed(scratch, "trigger", "long")
    scratch.wait_for((scratch.folder / "going").exists, "the long job")
    recur.start(scratch, RECUR_SPOOL=str(scratch.folder / spool))
    time.sleep(2 + (0.9 - time.time()) % 1)  # just before a slot
    killed, earlier = time.time(), len(scratch.starts())
    scratch.kill(doomed)
    scratch.wait_for(lambda: words in scratch.log(), repr(words), pause=0.02)
    noticed = time.time() - killed
    starts = scratch.starts(earlier + 3)[earlier:]
    return max(start - slot for slot, start in enumerate(starts, int(killed) + 1)), noticed


@contextmanager
def on_postgres() -> Iterator[tuple[Scratch, str]]:
    """With the server's name and version."""
    if find_programs() is None:
        raise RuntimeError("this case needs PostgreSQL's initdb and pg_ctl; install the server")
    with closing(Server(durable=True)) as server, Scratch() as scratch:
        scratch.env["RECUR_DB"] = server.new_database()
        version = Path(server.folder, "data/PG_VERSION").read_text().strip()
        yield scratch, f"PostgreSQL {version}"
