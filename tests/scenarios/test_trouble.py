"""Trouble as a user meets it: from a real runner, with advice that can be pasted."""

import re
import shlex

import pytest

from recur.model.job import Job
from recur.process.environment import inherited_environment
from recur.process.prepare import prepare
from tests.cli.conftest import inline  # noqa: F401
from tests.support.command import recur  # noqa: F401
from tests.support.waiting import eventually
from tests.support.world import World


def test_a_runner_tells_of_a_hung_run_and_the_command_in_its_alert_ends_it(recur):  # noqa: F811
    recur.sync("schedules: {a: {every: 1s, command: sleep 3000, notify: {command: cat >> alerts}}}")
    elsewhere, alerts = {"RECUR_DB": "elsewhere.db"}, recur.folder / "alerts"
    recur.start_runner("--db", recur.location, env=elsewhere)
    eventually(lambda: alerts.exists() and " cancel 1" in alerts.read_text())
    assert "a: run 1 has been running for" in recur("status", "--check", status=1).stdout
    [command] = re.findall(r"To fix it: recur (.*)", alerts.read_text())
    recur(*shlex.split(command), env=elsewhere)
    eventually(lambda: recur.json("show", "1")["state"] == "cancelled")


@pytest.fixture
def failed_state(tmp_path):
    world = World(str(tmp_path / "other state.db"), tmp_path, now="2020-03-10T00:00:30Z")
    world.sync("schedules: {a: {every: day, max_runs: 1, command: 'echo `recur status`'}}")
    world.later("1d").work_off(code=3, output=b"see `recur doctor`\n")
    world.close()
    return world.location


@pytest.mark.parametrize(
    ("line", "status"),
    [
        *((line, 0) for line in ("gaps", "why a", "status", "show a", "show 1", "events", "runners")),
        *((line, 0) for line in ("gaps --json", "why a --json", "status --json", "trigger a", "cancel a")),
        *((line, 1) for line in ("status --check", "show nope", "cancel 1", "reschedule a --reset")),
    ],
)
def test_every_printed_command_names_the_state(inline, failed_state, line, status):  # noqa: F811
    printed = "".join(inline("--db", failed_state, *line.split(), status=status))
    assert "--db" not in "".join(re.findall(r"(?:echo|see) `recur [^`]*(?:status|doctor)`", printed))
    ours = re.sub(r"(echo|see) `recur (status|doctor)`", "", printed)
    assert "recur " in ours and ours.count("recur ") == ours.count(f"recur --db '{failed_state}' ")


def test_a_printed_command_has_no_password(inline, location, tmp_path):  # noqa: F811
    if "://" not in location:
        pytest.skip("only a URL has a password")
    World(location, tmp_path).close()
    printed = inline("--db", f"{location}{'&' if '?' in location else '?'}password=hunter2", "runners").out
    assert f"`recur --db {shlex.quote(location)} run`" in printed


def test_only_show_gives_the_path(recur):  # noqa: F811
    recur.sync("schedules: {a: {every: day, first_run: now, command: [nope], env: {PATH: /a:/b}}}")
    log = recur("run", "--once", status=None).stdout
    assert "'nope' was not found" in log and "PATH was" not in log + recur("status").stdout
    assert re.search(r"PATH was +/a:/b", recur("show", "1").stdout)


@pytest.mark.parametrize(
    ("keys", "has_password"),
    [
        ({"command": "recur metrics --output /var/lib/prometheus/node-exporter/recur.prom"}, True),
        ({"command": ("/bin/sh", "-c", "recur metrics")}, False),
        ({"command": "recur metrics --db postgresql://elsewhere/"}, False),
        ({"command": "recur metrics; psql"}, False),
        ({"command": "recur metrics", "env": {"RECUR_DB": "postgresql://elsewhere/"}}, False),
    ],
)
def test_only_the_metrics_job_gets_the_states_password(monkeypatch, keys, has_password):
    monkeypatch.setenv("RECUR_DB", "postgresql://recur@db/recur")
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    assert ("PGPASSWORD" in prepare(Job(**keys), {}, inherited_environment()).exec.env) == has_password


def test_an_unknown_key_gets_the_nearest_few(inline, tmp_path):  # noqa: F811
    (tmp_path / "schedules.yaml").write_text("schedules: {a: {every: day, command: x, frobnicate: 3}}")
    assert re.search(r"the nearest keys are \w+, \w+, \w+, and `recur", inline("validate", status=2).err)
