"""One soak, from its first sync to its verdict."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from recur.engine import flows
from recur.model.event import Actor
from recur.store import dependencies, events, schedules
from recur.store.database import Database
from recur.store.location import open_state
from recur.store.unit_of_work import unit_of_work
from soak.commands import Operator
from soak.faults import Afflictions, Killer
from soak.forwarder import Forwarder
from soak.hosts import Host, faked_clock
from soak.judge import Judge
from soak.ledger import read_ledger
from tests.support.command import Recur
from tests.support.postgres import Server
from tests.support.waiting import eventually

_OUTAGES = ("can't use the state at ", "the state at ")
_STALLED = "this process was stopped in the middle of a transaction"


def run_trial(folder: Path, kills: int, seed: int, *, postgres: bool) -> tuple[Counter[str], list[str]]:
    """Returns the figures, and the violations. The seed fixes the choices, but not the system's timing."""
    began = time.monotonic()
    for name in ("schedules.yaml", "job.sh"):
        shutil.copy(Path(__file__).with_name(name), folder)
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(durable=True))) if postgres else None
        recur = stack.enter_context(Recur(folder, server and server.new_database()))
        operator = Operator(recur, [entry["name"] for entry in recur.json("sync")], seed)
        operator.start()
        stack.callback(operator.finish)
        if server:
            forwarder = stack.enter_context(closing(Forwarder(str(folder), server.folder)))
            hosts = _three_hosts(recur, recur.location.replace(server.folder, str(folder)), seed)
            killer, afflictions = Killer(hosts, seed), Afflictions(hosts, server, forwarder, seed)
            afflictions.during(killer, kills)
            killer.figures += afflictions.figures
        else:
            hosts = [Host(recur, name, {}) for name in ("one", "two")]
            killer = Killer(hosts, seed)
            while killer.kills < kills:
                killer.strike([])
        operator.finish()

        db = stack.enter_context(open_state(recur.location))
        _wind_down(db, hosts)
        judge = Judge(db, read_ledger(folder / "ledger"), killer.supervisor_deaths)
        figures = killer.figures + operator.figures + judge.figures() + _recoveries(db)
        figures["seconds"] = round(time.monotonic() - began)
        return figures, [*judge.findings(), *operator.findings, *misbehaviour(hosts)]


def _three_hosts(recur: Recur, forwarded: str, seed: int) -> list[Host]:
    quirks = {
        "frozen": {},
        "cut-off": {"RECUR_DB": forwarded},
        "wrong-clock": faked_clock(FAKETIME="+7m" if seed % 2 else "-7m"),
    }
    return [
        Host(recur, name, {"RECUR_HOST": name, "RECUR_SPOOL": str(recur.folder / name), **quirk})
        for name, quirk in quirks.items()
    ]


def _wind_down(db: Database, hosts: list[Host]) -> None:
    """Every schedule must get going again, and every runner must stop cleanly."""
    calm_since = time.time()

    def has_recovered() -> bool:
        are_up = [host.is_up() for host in hosts]
        timed = (schedule for schedule in schedules.every(db) if not schedule.root)
        return all(are_up) and all((schedule.next_run or 0) > calm_since for schedule in timed)

    eventually(has_recovered, timeout=300, what="every schedule to catch up")
    eventually(lambda: not dependencies.next_notes(db, 1), timeout=60, what="every flow note to be acted on")
    for host in hosts:
        host.stop()
    # A runner's last step leaves a note for the next runner if another host has the dependent locked.
    with unit_of_work(db, Actor.user("soak")) as work:
        flows.apply_all_notes(work)


def _recoveries(db: Database) -> Counter[str]:
    kinds = {"run.adopted": "runs adopted", "runner.silent": "hosts reported silent"}
    return Counter({name: len(events.newest(db, kind=kind)) for kind, name in kinds.items()})


def misbehaviour(hosts: list[Host]) -> Iterator[str]:
    """A runner survives its own bugs, so they show only in its log."""
    for host in hosts:
        yield from host.deaths
        outages = (*_OUTAGES, _STALLED) if host.name in ("frozen", "cut-off") else _OUTAGES
        for line in host.log():
            kind, message = line["kind"], line["message"]
            is_bug = kind == "state.failing" and ("deadlock" in message or not message.startswith(outages))
            if is_bug or kind in ("stray", "child.output", "runner.bug", "schedule.error", "schedule.broken"):
                yield f"the runner on {host.name} said: {message}"
