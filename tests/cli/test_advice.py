"""What commands warn of before it hurts, and how they word a mistake."""

import os
import signal
import time

import pytest

from recur.model.job import CommandTarget, Job
from recur.runner.sync import missing_variables
from tests.support.waiting import eventually
from tests.support.world import World

PLAIN = "schedules: {a: {every: day, command: 'true'}}"
ALERTING = "schedules: {a: {every: day, command: 'true', notify: '${ALERT_URL}'}}"


@pytest.fixture
def sync(inline, tmp_path, monkeypatch):
    monkeypatch.setenv("RECUR_DB", str(tmp_path / "state.db"))

    def write_and_sync(text):
        (tmp_path / "schedules.yaml").write_text(text)
        inline("sync")

    return write_and_sync


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"notify": ("${A}", "${IN_SHELL}"), "ping": "https://example.org/${B}"}, ["A", "B"]),
        ({"notify": ("${A}",), "env": {"A": "x"}}, []),
        ({"notify": ("${IN_FILE}",), "env_file": ("absent", "vars")}, []),
        ({"notify": ("${IN_SHELL}",), "env": {"IN_SHELL": ""}}, ["IN_SHELL"]),
        ({"command": "echo ${A}", "notify": (CommandTarget("mail ${B}"),)}, []),
    ],
)
def test_which_variables_are_missing(tmp_path, keys, expected):
    (tmp_path / "vars").write_text("IN_FILE=x")
    assert missing_variables([Job(cwd=str(tmp_path), **keys)], {"IN_SHELL": "x"}) == expected


def test_a_runner_warns_of_unset_variables_at_start_and_on_reload(recur_on_each_store):
    recur = recur_on_each_store
    recur.sync(ALERTING)
    runner = recur.start_runner()
    assert "without ALERT_URL" in runner.log.read_text()
    recur.write(ALERTING.replace("ALERT_URL", "OTHER_URL"))
    runner.send_signal(signal.SIGHUP)
    eventually(lambda: "without OTHER_URL" in runner.log.read_text())


def test_the_unit_names_variables_that_only_the_shell_has(inline, sync, monkeypatch):
    monkeypatch.setenv("ALERT_URL", "s3cret")
    sync(ALERTING)
    unit = inline("unit").out
    assert "#   ALERT_URL=...\nEnvironmentFile=-/etc/recur/recur.env\n" in unit and "s3cret" not in unit


def test_status_says_where_to_set_a_variable(recur):
    recur.sync(ALERTING.replace("'true'", "'false', first_run: now"))
    recur("run", "--once")
    assert "fix: set ALERT_URL in the job's `env_file`, or in the unit" in recur("status").stdout


@pytest.mark.parametrize(
    ("line", "number"), [("trigger a", signal.SIGTERM), ("backfill a --from 1d --to now", signal.SIGHUP)]
)
def test_a_signal_stops_the_runner_that_a_wait_started(recur, line, number):
    recur.sync("schedules: {a: {every: day, command: touch began; sleep 60}}")
    waiter = recur.start(*line.split(), "--wait", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    eventually((recur.folder / "began").exists)
    assert "only a temporary runner is up" in recur("status").stdout
    assert recur.stop(waiter, number) == 128 + number
    assert recur.json("runners") == [] and recur.json("history", "--state", "RUNNING") == []


def test_a_changed_file_gets_a_notice_and_is_no_trouble(inline, sync, tmp_path):
    file, notice = tmp_path / "schedules.yaml", "has changed"
    sync(PLAIN)
    os.utime(file, (time.time() + 5,) * 2)
    assert notice not in inline("status").out
    file.write_text(PLAIN.replace("day", "hour"))
    assert notice in inline("status").out
    assert [one["fix"] for one in inline("doctor", "--json").json["findings"] if one["check"] == "file"] == [
        "recur sync"
    ]
    assert notice not in inline("status", "--check", status=1).out
    file.unlink()
    assert notice not in inline("status").out


def test_a_sync_from_a_release_keeps_the_link(recur):
    release, link = recur.folder / "v3", recur.folder / "current"
    release.mkdir()
    link.symlink_to(release)
    (release / "schedules.yaml").write_text(PLAIN)
    recur("sync", "--file", link / "schedules.yaml")
    recur("sync", cwd=release)
    assert recur.json("show", "a")["job_keys"]["cwd"] == str(link)


def test_a_terminal_gets_only_so_many_healthy_rows(inline, sync):
    sync("schedules:\n" + "".join(f"  s{n:02}: {{every: day, command: 'true'}}\n" for n in range(35)))
    page = inline("status", columns=100).out
    assert "… and 5 more" in page and "s34" not in page and "35 schedules" in page
    assert "s34" in inline("status").out and "s34" in inline("status", "--all", columns=100).out


def test_a_job_or_a_glob_stands_for_its_schedules(inline, sync):
    def names(*arguments):
        return [one["name"] for one in inline(*arguments, "--json").json]

    sync(
        "jobs: {j: {command: 'true'}}\n"
        "schedules: {a1: {job: j, every: day}, a2: {job: j, every: day}, b: {every: day, command: 'true'}}"
    )
    assert [one["name"] for one in inline("status", "j", "--json").json["schedules"]] == ["a1", "a2"]
    assert names("pause", "a1") == ["a1"] and names("pause", "j") == ["a2"]
    assert names("resume", "*") == ["a1", "a2"]
    assert "no schedule that is paused" in inline("resume", "a*", status=1).err
    assert "'z*' stands for no schedule" in inline("status", "z*", status=1).err


def test_a_catch_up_is_told_as_one(recur):
    world = World(recur.location, recur.folder)
    world.now = time.time() - 5 * 3600
    world.sync("schedules: {a: {every: hour, misfire: all, command: touch began; sleep 60}}")
    world.close()
    recur.start_runner()
    eventually(lambda: "catching up" in recur("status").stdout)
    assert recur("gaps").stdout == "No gaps so far.\nStill catching up: a.\n"


def test_the_next_run_is_when_jitter_lets_it_start(inline, tmp_path):
    world = World(str(tmp_path / "state.db"), tmp_path)
    world.sync("schedules: {a: {every: day, jitter: 1h, command: 'true'}}")
    schedule = world.schedule("a")
    world.close()
    start = time.strftime("%Y-%m-%d %H:%M", time.gmtime(schedule.next_run + schedule.cursor.jitter_offset))
    assert start in inline("status", "--db", world.location).out


def test_a_user_named_runner_is_not_taken_for_one(inline, sync, monkeypatch):
    sync(PLAIN)
    inline("pause", "a")
    monkeypatch.setenv("SUDO_USER", "runner")
    inline("resume", "a")
    assert "resumed (by runner@" in inline("events").out


def test_validate_warns_of_an_end_that_is_past(inline, tmp_path):
    (tmp_path / "schedules.yaml").write_text(PLAIN.replace("day", "day, until: 2020-01-01"))
    assert "`until` (2020-01-01) is past" in inline("validate").err


def test_a_refusal_is_printed_once_where_both_streams_meet(recur):
    recur.sync(PLAIN)
    recur.write(PLAIN.replace("day", "dya"))
    runner = recur.start("run", "--once")
    assert runner.wait(30) == 2 and runner.log.read_text().count("schedules.yaml:1:") == 1


@pytest.mark.parametrize(
    ("line", "status", "expected"),
    [
        ("history --state faild", 2, "'--state': 'faild' is not"),
        ("history --limit x", 2, "a whole number"),
        ("history a --since 2020-01-01T06:15", 0, "2020-01-01 06:15 UTC"),
        ("reschedule a --jitter 5", 2, "--jitter: '5' has no unit"),
        ("pause a --for 5", 2, "--for: '5' has no unit"),
        ("pause a --for 6M", 2, "--for: '6M' is ambiguous"),
        ("next --every 1M", 2, "--every: '1M' is ambiguous"),
        ("history a --since 1M", 2, "'1M' is ambiguous"),
        ("next --every 1H30M", 0, "every 1 hour 30 minutes"),
        ("next --at 9:00", 2, "add one of --cron, --rrule or --every\n"),
        ("add x --job a", 2, "--every or --provider"),
        ("next --every 5m --days mon", 2, "--every 5m counts elapsed time, so it takes no --days"),
        ("events --kind schedule.aded", 0, "nearest kind is schedule.added"),
        ("sync --file nope.yaml", 2, "error: there is no file"),
        ("status --db .", 2, "is a folder"),
        ("show a", 0, "0 scheduled runs"),
        ("status --db absent.db", 1, "give --db or set RECUR_DB"),
        ("backfill a --from 1d --to tomorrow", 2, "give a past time, or --to now"),
        ("reschedule a", 2, "such as --at 10:00"),
        ("add --help", 0, "With --every: times of day"),
        ("why --help", 0, " [T]"),
        ("run --help", 0, "--on-stop wait|leave|kill"),
        ("next p", 1, "fix: fix the provider"),
        ("reevaluate p", 1, "fix: fix the provider"),
    ],
)
def test_wording(inline, sync, line, status, expected):
    has_provider = line.endswith(" p")
    sync("schedules: {p: {provider: 'absent:slots', command: 'true'}}" if has_provider else PLAIN)
    printed = "".join(inline(*line.split(), status=status))
    assert expected in printed and "[[" not in printed
