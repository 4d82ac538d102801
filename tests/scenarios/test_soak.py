"""A short soak on each store, and proof that its judge can fail."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from psycopg.errors import IdleInTransactionSessionTimeout

import soak
from recur.store.postgres_checks import translated
from recur.units import format_utc
from soak.hosts import FAKETIME
from soak.judge import Judge
from soak.ledger import read_ledger
from soak.trial import misbehaviour, run_trial
from tests.runner.site import Site
from tests.support.waiting import eventually


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_short_soak(request, tmp_path, store):
    if store == "postgres":
        request.getfixturevalue("postgres_server")
        if not FAKETIME:
            pytest.skip("needs libfaketime")
    figures, findings = run_trial(tmp_path, 6, seed=1, postgres=store == "postgres")
    assert not findings and figures["attempts that ended in success"]


@pytest.mark.parametrize(("name", "findings"), [("frozen", 0), ("cut-off", 0), ("wrong-clock", 1)])
def test_only_a_host_that_is_stalled_may_lose_an_idle_transaction(name, findings):
    error = translated("db", IdleInTransactionSessionTimeout(), None)
    host = SimpleNamespace(
        name=name, deaths=[], log=lambda: [{"kind": "state.failing", "message": error.cause}]
    )
    assert len(list(misbehaviour([host]))) == findings


@pytest.fixture
def honest(tmp_path):
    """A history of three runs or more, in which the judge finds nothing."""
    shutil.copy(Path(soak.__file__).with_name("job.sh"), tmp_path)
    with Site(tmp_path) as site:
        site.define_earlier(3, "schedules: {job: {every: 1s, misfire: all, command: [./job.sh, job, 0, 0]}}")
        assert site.launch(once=True).wait(30) == 0 and not verdicts(site)
        yield site


def verdicts(site):
    findings = Judge(site.db, read_ledger(site.folder / "ledger"), []).findings()
    return {finding.partition(":")[0] for finding in findings}


def rogue(site, run, slot, seconds=0):
    """The job, started behind recur's back."""
    variables = {
        "SCHEDULE": "job",
        "SLOT": format_utc(slot),
        "ORIGIN": "schedule",
        "RUN_ID": run,
        "ATTEMPT": 1,
    }
    env = {f"RECUR_{name}": str(value) for name, value in variables.items()}
    return site.start("./job.sh", "job", seconds, 0, env=env, executable="env")


def overlap(site):
    for run in (98, 99):
        rogue(site, run, run, seconds=999)
    eventually(lambda: "clash" in (site.folder / "ledger").read_text())


@pytest.mark.parametrize(
    ("verdict", "plant"),
    [
        ("twice", lambda site: rogue(site, 1, site.run(1).slot).wait()),
        ("twice", lambda site: rogue(site, 99, site.run(1).slot).wait()),
        ("overlap", overlap),
        ("early", lambda site: rogue(site, 99, int(time.time()) + 600).wait()),
        ("unaccounted", lambda site: site.db.execute("DELETE FROM runs WHERE id = 2")),
        ("untrue", lambda site: os.truncate(site.folder / "ledger", 0)),
        ("untrue", lambda site: site.db.execute("UPDATE attempts SET output_head = NULL")),
        ("untrue", lambda site: site.db.execute("UPDATE attempts SET reason = 'interrupted'")),
    ],
)
def test_the_judge_notices(honest, verdict, plant):
    plant(honest)
    assert verdict in verdicts(honest)


def test_the_judge_notices_a_step_out_of_order_or_left_behind(tmp_path):
    shutil.copy(Path(soak.__file__).with_name("job.sh"), tmp_path)
    steps = {"first": "every: 1s", "second": "after: first", "slower": "every: 2s, after: second"}
    entries = (f"{name}: {{{keys}, misfire: all, job: noted}}" for name, keys in steps.items())
    with Site(tmp_path) as site:
        jobs = "jobs: {noted: {command: [./job.sh, none, 0, 0]}}"
        site.define_earlier(4, f"{jobs}\nschedules: {{{', '.join(entries)}}}")
        assert site.launch(once=True).wait(30) == 0 and not verdicts(site)
        ledger = read_ledger(site.folder / "ledger")
        for name in ("second", "slower"):
            ahead = sorted(ledger, key=lambda entry: entry.schedule != name)
            assert any(f"of {name} started before" in each for each in Judge(site.db, ahead, []).findings())

        site.db.execute("UPDATE runs SET state = 'blocked' WHERE schedule = 'slower' AND state = 'succeeded'")
        assert "left behind" in verdicts(site)
        site.db.execute("DELETE FROM runs WHERE schedule <> 'first'")
        assert "left behind" in verdicts(site)
