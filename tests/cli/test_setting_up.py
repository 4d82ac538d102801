import io
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.command import Recur

ONE = "schedules: {a: {every: day, at: 09:00, command: 'true'}}"


def write(path, text=ONE):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path.absolute())


def test_the_starter_file_syncs_and_is_never_overwritten(inline, tmp_path):
    inline("init")
    assert "1 schedule" in inline("validate").out
    assert os.listdir() == ["schedules.yaml"]
    assert [entry["action"] for entry in inline("sync", "--json").json] == ["added"]
    assert stat.S_IMODE(os.stat("state.db").st_mode) == 0o600
    write("schedules.yaml", "mine")
    assert "already exists" in inline("init", status=1).err
    assert Path("schedules.yaml").read_text() == "mine"


@pytest.mark.parametrize("verb", ["sync", "run"])
@pytest.mark.parametrize("timing", ["cron: 61 * * * *", "every: day, until: 2020-01-01"])
def test_an_invalid_file_creates_nothing(recur, verb, timing):
    recur.write(f"schedules:\n  a: {{{timing}, command: 'true'}}")
    done = recur(verb, status=2)
    assert done.stderr.startswith(f"error: {recur.file}:2: ") and "Traceback" not in done.stderr
    assert os.listdir(recur.folder) == ["schedules.yaml"]


def test_an_invalid_file_or_a_dry_run_changes_nothing(inline):
    write("schedules.yaml")
    assert "1 added" in inline("sync", "--dry-run").out
    assert os.listdir() == ["schedules.yaml"]
    inline("sync")
    before = inline("status", "--json"), inline("events", "--json")
    write("schedules.yaml", ONE.replace("09:00", "10:00"))
    inline("sync", "--dry-run")
    write("schedules.yaml", ONE.replace("09:00", "25:00"))
    inline("sync", status=2)
    assert (inline("status", "--json"), inline("events", "--json")) == before
    assert inline("validate", "--json", status=2).json["errors"][0]["line"] == 1


def test_the_plan_says_what_changes(inline):
    def file(at, other):
        return f"""
            defaults: {{timezone: Europe/Rome}}
            schedules:
              moved: {{every: day, at: {at}, command: x}}
              quiet: {{every: hour, command: x}}
              pinned: {{every: day, at: 09:00, command: x}}
              {other}: {{every: hour, command: {other}}}
        """

    write("schedules.yaml", file("09:00", "old"))
    inline("sync")
    inline("reschedule", "pinned", "--at", "11:00")
    write("schedules.yaml", file("02:30", "new"))
    plan = inline("sync").out
    for part in (
        "~ moved  recalculated: at\n    at: 09:00 -> 02:30\n"
        "    at 02:30 every day (Europe/Rome)\n    next run ",
        "the 02:30 slot runs at 03:00",
        "+ new  added",
        "- old  removed",
        "= pinned  unchanged\n    overridden: at 11:00",
        "1 added, 1 recalculated, 1 removed, 2 unchanged.",
    ):
        assert part in plan
    assert "quiet" not in plan


def test_the_plan_lists_jobs(inline):
    file = "jobs: {%s}\nschedules: {own: {every: day, command: %s}}"
    write("schedules.yaml", file % ("clean: {command: a}, mail: {command: a}", "a"))
    inline("sync")
    write("schedules.yaml", file % ("clean: {command: b, env: {KEY: s3cret}}, new: {command: a}", "b"))
    assert [entry["name"] for entry in inline("sync", "--dry-run", "--json").json] == ["own"]
    entries = inline("sync", "--dry-run", "--json", "--jobs").json
    assert [(entry["kind"], entry["name"], entry["action"], entry["changed"]) for entry in entries] == [
        ("schedule", "own", "updated", ["command"]),
        ("job", "clean", "updated", ["command", "env"]),
        ("job", "mail", "removed", []),
        ("job", "new", "added", []),
    ]
    plan = inline("sync").out
    assert plan.startswith(
        "~ job clean  updated: command, env\n    command: a -> b\n    env: none -> KEY=***\n"
        "- job mail  removed\n+ job new  added\n~ own  updated: command\n    command: a -> b\n"
    )
    assert "1 updated; 1 job added, 1 job removed, 1 job updated." in plan
    events = inline("events", "--json")
    updates = {event["kind"]: event for event in events.json if event["kind"].endswith(".updated")}
    assert updates["job.updated"]["message"] == "job clean updated (command: a -> b; env: none -> KEY=***)"
    assert updates["schedule.updated"]["data"]["changes"] == [{"key": "command", "old": "a", "new": "b"}]
    assert "s3cret" not in events.out


def test_a_long_plan_is_summed_up(inline):
    write(
        "schedules.yaml",
        "schedules:\n" + "".join(f"  s{n}: {{every: day, command: x}}\n" for n in range(300)),
    )
    plan = inline("sync").out
    assert "280 more added" in plan and plan.count("\n") < 70


def test_the_file_is_looked_for_in_order(inline, monkeypatch, tmp_path):
    def found(*arguments):
        return inline(*arguments, "--json").json["path"]

    assert "recur init" in inline("validate", status=2).err
    assert (path := write("config/recur/schedules.yml")) == found("validate")
    inline("sync", "--file", path := write("elsewhere/jobs.yaml"))
    assert found("validate") == path
    assert write("schedules.yml") == found("validate")
    monkeypatch.setenv("RECUR_FILE", path := write("variable.yaml"))
    assert found("validate") == path
    assert (
        write("flag.yaml")
        == found("--file", "flag.yaml", "validate")
        == found("validate", "--file=flag.yaml")
    )
    monkeypatch.delenv("RECUR_FILE")
    write("schedules.yaml")
    assert "both" in inline("validate", status=2).err


def test_run_prefers_the_file_last_synced_to_the_folders(recur):
    recur("sync", "--file", path := write(recur.folder / "real" / "jobs.yaml"))
    recur.write("not a schedules file")
    assert f"synced {path}" in recur("run", "--once").stdout


def test_a_link_to_the_current_release_stays_a_link(inline, monkeypatch, tmp_path):
    write("release-1/schedules.yaml")
    os.symlink("release-1", "current")
    monkeypatch.chdir("current")
    monkeypatch.setenv("PWD", str(tmp_path / "current"))
    inline("sync")
    assert inline("show", "a", "--json").json["job_keys"]["cwd"] == str(tmp_path / "current")


def test_a_crontab_is_imported_from_a_file_or_a_pipe(inline, monkeypatch):
    crontab = "30 3 * * * /opt/backup.sh\nnot a line of cron\n"
    done = inline("import", "crontab", write("saved", crontab))
    assert "saved:2: " in done.err
    write("schedules.yaml", done.out)
    assert "1 schedule" in inline("validate").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(crontab.encode())))
    assert inline("import", "crontab").out == done.out
    assert "absent: No such file" in inline("import", "crontab", "absent", status=1).err


def test_a_folder_of_crontabs_is_imported(inline):
    os.mkdir("cron.d")
    write("cron.d/shop", "@daily root php artisan\n")
    refused = inline("import", "crontab", "cron.d", status=1)
    assert "--system" in refused.err and "nothing was imported" in refused.err
    assert "shop-artisan:" in inline("import", "crontab", "cron.d", "--system", "--dialect", "cronie").out


def test_a_timer_is_imported(inline):
    write("tidy.timer", "[Timer]\nOnCalendar=daily\nWakeSystem=yes\n")
    assert "there is no tidy.service" in inline("import", "systemd", "tidy.timer", status=1).err
    write("tidy.service", "[Service]\nExecStart=/bin/true\n")
    done = inline("import", "systemd", "tidy.timer")
    assert "tidy.timer:3: WakeSystem= of a timer is dropped" in done.err
    write("schedules.yaml", done.out)
    assert "1 schedule" in inline("validate").out
    assert "no timer 'absent-here'" in inline("import", "systemd", "absent-here", status=1).err


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_becomes_the_owner_of_a_state():
    with tempfile.TemporaryDirectory() as folder, Recur(folder) as recur:
        recur.sync("schedules: {who: {every: day, command: id -un}}")
        for path in [recur.folder, *recur.folder.rglob("*")]:
            shutil.chown(path, "nobody")
        shutil.rmtree(f"{recur.location}.spool")
        recur("pause", "who")
        assert {path.owner() for path in recur.folder.rglob("*")} == {"nobody"}
        assert (recur.folder / "state.db.spool").exists()
        assert "User=nobody" in recur("unit").stdout
        done = recur("trigger", "who", "--wait", status=None)
        if all(folder.stat().st_mode & stat.S_IXOTH for folder in Path(sys.executable).resolve().parents):
            assert done.stdout == "nobody\n"
        else:
            assert done.stdout == "" and "can't be read by nobody" in done.stderr
            assert "can't be read by nobody" in recur("run", "--once", status=1).stderr


def test_limits_with_no_cgroup_are_reported(inline, monkeypatch, tmp_path):
    monkeypatch.setenv("RECUR_CGROUP", str(tmp_path / "none"))
    write("schedules.yaml", "schedules: {a: {every: day, command: 'true', limits: {memory: 1GB}}}")
    [warning] = inline("validate", "--json").json["warnings"]
    assert "a would fail to start on this machine: can't limit memory" in warning["cause"]
    inline("sync")
    assert "can't limit memory" in inline("doctor", status=1).out
