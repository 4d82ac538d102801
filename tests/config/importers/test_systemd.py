import os
import subprocess
from datetime import datetime

import pytest

from recur.config.importers.systemd import import_systemd
from recur.errors import Invalid
from recur.model.codec import to_json
from recur.model.timing import Timing

LIB, ETC = "lib/systemd/system", "etc/systemd/system"
DEFAULTS = {"user": "root", "stop_grace": 90}
NOW = datetime.fromisoformat("2027-01-10 12:00+01:00").timestamp()
SHELL = ["bash", "-e", "-o", "pipefail", "-c"]


@pytest.fixture
def convert(tmp_path, read):
    """Returns the file as recur loads it, and the problems."""

    def convert(*paths):
        paths = [str(tmp_path / path) for path in paths]
        imported = import_systemd(paths, zone="Europe/Rome", home="/home/ops", now=NOW)
        return read(imported.yaml.encode()), imported

    return convert


@pytest.fixture
def pair(write, convert):
    """Imports a.timer. The given lines start at line 2 of each file."""

    def pair(timer="OnCalendar=daily\nPersistent=true", service="ExecStart=/bin/true"):
        write(f"[Timer]\n{timer}\n".encode(), "units/a.timer")
        write(f"[Service]\n{service}\n".encode(), "units/a.service")
        return convert("units")

    return pair


def lines_of(imported):
    return [(os.path.basename(problem.path), problem.line) for problem in imported.problems]


def timings(config):
    return {name: schedule.timing for name, schedule in config.schedules.items()}


def rome(**keys):
    return Timing(timezone="Europe/Rome", **keys)


def mondays(at):
    return rome(every="week", days=("mon",), at=(at,))


def test_a_timer_and_its_service_become_one_schedule(pair):
    service = """\
Type=oneshot
User=backup
Group=adm
WorkingDirectory=/srv/app
Environment=A=1 "B=two words" C=%%
ExecStart=/srv/app/backup.sh \\
# a comment
   --full 'a b'
TimeoutStartSec=1h 30min
TimeoutStopSec=20
Nice=-5
IOSchedulingClass=idle
UMask=0027
MemoryMax=2G
CPUQuota=150%
TasksMax=10
SuccessExitStatus=24 TEMPFAIL
PrivateTmp=no
[Unit]
Description=Nightly %N
Wants=network-online.target a.timer
"""
    config, imported = pair("OnCalendar=Mon..Fri 3:30\nRandomizedDelaySec=600\nFixedRandomDelay=yes", service)
    assert timings(config) == {"a": rome(every="weekday", at=("03:30:00",), jitter=600)}
    assert to_json(config.jobs["a"]) == {
        "command": ["/srv/app/backup.sh", "--full", "a b"],
        "user": "backup:adm",
        "cwd": "/srv/app",
        "env": {"A": "1", "B": "two words", "C": "%"},
        "timeout": 5400,
        "stop_grace": 20,
        "umask": "027",
        "limits": {"memory": 2 * 2**30, "cpu": 1.5, "processes": 10, "nice": -5, "io": "idle"},
        "ok_exit": [0, 24, 75],
        "misfire": "skip",
    }
    assert "  # Nightly a\n  a:\n" in imported.yaml
    assert imported.problems == []


@pytest.mark.parametrize(
    ("service", "output", "status"),
    [
        (r"""ExecStart=printf <%%s> a"b c" '\t' \; *.gz > $$A a$A""", "<ab c><\t><;><*.gz><>><$A><a$A>", 0),
        ("ExecStart=printf <%%s> $A ${A} x${A}`y` $UNSET ${UNSET}", "<1><2><1 2><x1 2`y`><>", 0),
        ("ExecStart=:printf <%%s> $A ${A} $$", "<$A><${A}><$$>", 0),
        ("ExecStart=sh -c 'echo $A; echo ${A}' none", "1 2\n1 2\n", 0),
        ("ExecStartPost=echo c\nExecStop=echo d\nExecStart=echo b\nExecStartPre=echo a", "a\nb\nc\nd\n", 0),
        ("ExecStart=echo a\nExecStart=\nExecStart=echo b ; +echo c", "b\nc\n", 0),
        ("ExecStartPre=-false\nExecStart=echo a\nExecStart=false\nExecStart=echo b", "a\n", 1),
        ("SuccessExitStatus=3\nExecStart=sh -c 'exit 3'\nExecStart=sh -c 'echo a; exit 4'", "a\n", 4),
        ("ExecStart=echo a\n[Unit]\nAssertPathExists=!/", "", 1),
    ],
)
def test_commands_do_what_they_did(pair, service, output, status):
    job = pair(service=f'Type=oneshot\nEnvironment="A=1 2"\n{service}')[0].jobs["a"]
    words = [*SHELL, job.command] if isinstance(job.command, str) else job.command
    done = subprocess.run(words, env={"PATH": os.defpath, **job.env}, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == (output, status)


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("[Unit]\nConditionPathExists=/\nConditionPathIsDirectory=!/absent", 0),
        ("[Unit]\nConditionPathExists=/\nConditionFileNotEmpty=/absent file", 1),
        ("[Unit]\nConditionPathExists=/absent\nConditionHost=\nConditionPathExists=/", 0),
        ("ExecCondition=sh -c 'exit 7'", 1),
        ("ExecCondition=-false", 0),
    ],
)
def test_conditions_become_only_if(pair, lines, status):
    job = pair(service=f"ExecStart=true\n{lines}")[0].jobs["a"]
    assert subprocess.call([*SHELL, job.only_if.command]) == status


def test_systemd_checks_the_other_conditions(pair):
    timer = "OnCalendar=daily\n[Unit]\nConditionACPower=true"
    job = pair(timer, "ExecStart=true\n[Unit]\nConditionPathExists=|/a\nConditionPathExists=|/b")[0].jobs["a"]
    assert job.only_if.command == (
        "systemd-analyze condition ConditionACPower=true && "
        "systemd-analyze condition 'ConditionPathExists=|/a' 'ConditionPathExists=|/b'"
    )


@pytest.mark.parametrize(
    "line",
    [
        "PrivateTmp=yes",
        "NotInventedYet=1",
        "Type=forking",
        "After=network.target postgresql.service",
        "MemoryMax=10%",
        "IOSchedulingClass=realtime",
        "SuccessExitStatus=SIGKILL",
        "TimeoutStopSec=infinity",
        "ExecStartPre=+/bin/chown a b\nUser=nobody",
        "ExecStartPre=@/bin/sh name",
        "ExecStartPre=echo %m",
        "ExecStartPre=echo ${INVOCATION_ID}",
        "ExecStartPre=echo 'open",
        "ExecStartPre=echo $A\nEnvironment=A=*",
        "ExecStartPost=echo while it runs",
        "EnvironmentFile=/etc/a/*.env",
    ],
)
def test_what_recur_lacks_stays_with_systemd(pair, line):
    config, imported = pair(service=f"{line}\nExecStart=true\nNice=5")
    keys = to_json(config.jobs["a"])
    assert keys.pop("command").endswith("\nsystemctl start --wait a.service") and keys == DEFAULTS
    assert lines_of(imported) == [("a.service", 2)]
    assert "# Keep a.service installed: " in imported.yaml


def test_a_service_that_would_restart_its_timer_is_reported(pair):
    _, imported = pair(service="PrivateTmp=yes\nExecStart=true\n[Unit]\nWants=a.timer")
    assert lines_of(imported) == [("a.service", 2), ("a.service", 5)]


def test_a_service_that_stays_active_is_not_waited_for(pair):
    config, imported = pair(service="ExecStart=true\nRemainAfterExit=yes")
    assert config.jobs["a"].command.endswith("\nsystemctl start a.service")
    assert "later runs succeed and start nothing" in str(imported.problems)


@pytest.mark.parametrize(
    ("start", "status", "stops"), [("true", 0, False), ("exit 1", 1, False), ("kill -TERM 0", 143, True)]
)
def test_a_run_shows_the_journal_and_a_stop_reaches_the_service(
    tmp_path, write, convert, start, status, stops
):
    """tests/guest checks the same under a real systemd."""
    name = "a@b\\x2dc"
    write("[Timer]\nOnCalendar=daily\n", f"{name}.timer")
    write("[Service]\nExecStart=true\nPrivateTmp=yes\n", f"{name}.service")
    programs = {"systemctl": f'[ "$1" = stop ] || {start}', "journalctl": '[ "$1" = --sync ]'}
    for program, ending in programs.items():
        write(f'#!/bin/sh\nprintf "%s\\n" "{program} $*"\n{ending}\n', program)
        (tmp_path / program).chmod(0o755)
    (job,) = convert(f"{name}.timer")[0].jobs.values()
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run([*SHELL, job.command], env=env, capture_output=True, text=True, process_group=0)
    *calls, shown = done.stdout.splitlines()
    stop = [f"systemctl stop {name}.service"] * stops
    assert calls == [f"systemctl start --wait {name}.service", *stop, "journalctl --sync"]
    assert f"-u {name}.service --since @1" in shown and done.returncode == status


@pytest.mark.parametrize(
    ("calendar", "hours_since_trigger", "owed"),
    [
        ("daily", 11, None),
        ("daily", 13, "2027-01-10 00:00"),
        ("06,18:00", 7, "2027-01-10 06:00"),
        ("weekly", 100, None),
        ("weekly", 170, "2027-01-04 00:00"),
    ],
)
def test_a_slot_that_systemd_still_owes_is_reported(
    tmp_path, write, convert, calendar, hours_since_trigger, owed
):
    write(f"[Timer]\nOnCalendar={calendar}\nPersistent=true\n", f"{LIB}/a.timer")
    write("[Service]\nExecStart=true\n", f"{LIB}/a.service")
    write("", f"{ETC}/timers.target.wants/a.timer")
    write("", stamp := "var/lib/systemd/timers/stamp-a.timer")
    os.utime(tmp_path / stamp, (0, NOW - hours_since_trigger * 3600))
    causes = [problem.cause for problem in convert(ETC)[1].problems]
    assert causes == [f"systemd has yet to run the slot of {owed} CET, and recur won't"] * bool(owed)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_other_line_ends_are_read_as_systemd_reads_them(pair, line_end):
    service = "Type=oneshot\nExecStart=echo one \\\n two\nNice=3"
    assert pair(service=service.replace("\n", line_end))[1].yaml == pair(service=service)[1].yaml


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("IOSchedulingPriority=6", {"limits": {"io": "low"}}),
        ("SyslogIdentifier=a", {}),
        ("TimeoutStartSec=5", {}),
        ("TimeoutStartSec=5\nType=oneshot\nExecStartPre=true", {"timeout": 5, "command": "true\ntrue"}),
        ("WorkingDirectory=-/srv", {"cwd": "/srv"}),
        ("Environment=A=b s3cret", {"env": {"A": "b"}}),
        ("EnvironmentFile=-/absent", {}),
        ("EnvironmentFile=/absent", {"env_file": ["/absent"]}),
        ("ExecStopPost=tidy", {"on_success": {"command": ["tidy"]}, "on_failure": {"command": ["tidy"]}}),
    ],
)
def test_what_is_approximated_is_reported_by_line(pair, line, keys):
    config, imported = pair(service=f"{line}\nExecStart=true")
    assert to_json(config.jobs["a"]) == {"command": ["true"], **DEFAULTS, **keys}
    assert lines_of(imported) == [("a.service", 2)]
    assert "s3cret" not in str(imported.problems)


@pytest.mark.parametrize(
    ("line", "is_same"),
    [
        ("PW='s3cret #def'", True),
        ('PW = "s3cret \\" $x" ', True),
        ("PW=s3cret#def", True),
        ("PW=s3cret #def", False),
        ("PW=s3cret\\x", False),
        ('PW="s3cret\\n"', False),
        ("export PW=s3cret", False),
        ("; s3cret comment", False),
    ],
)
def test_an_environment_file_keeps_its_meaning(pair, write, line, is_same):
    path = write(f"# comment\nA=1\n\n{line}\n".encode(), "a.env")
    config, imported = pair(service=f"Environment=A=0 B=0\nEnvironmentFile={path}\nExecStart=true")
    job = config.jobs["a"]
    if is_same:
        assert (job.env_file, job.env, lines_of(imported)) == ((path,), {"B": "0"}, [("a.service", 2)])
    else:
        assert "systemctl start" in job.command and lines_of(imported) == [("a.env", 4)]
    assert "s3cret" not in f"{imported.problems}{imported.yaml}"


@pytest.mark.parametrize(
    ("timer", "expected", "reported"),
    [
        ("OnCalendar=6:00\nOnCalendar=18:30", [rome(every="day", at=("06:00:00", "18:30:00"))], []),
        ("OnBootSec=5\nOnCalendar=\nOnCalendar=hourly UTC", [Timing(cron="0 * * * *")], []),
        ("OnCalendar=2020-01-01\nOnCalendar=daily", [rome(every="day")], [2]),
        ("OnCalendar=2:30", [rome(every="day", at=("02:30:00",))], [2]),
        ("OnCalendar=*:0/20\nOnCalendar=Mon 6:05", [rome(cron="*/20 * * * *"), mondays("06:05:00")], []),
        ("OnCalendar=*:0/20\nOnCalendar=Mon 6:20", [rome(cron="*/20 * * * *"), mondays("06:20:00")], [3]),
        ("OnBootSec=15min\nOnUnitActiveSec=1h", [rome(every="1h", first_run="15m")], [2, 3]),
        ("OnUnitInactiveSec=1.5h\nOnUnitActiveSec=2h", [rome(every="1h30m")], [2]),
        ("OnBootSec=0", [rome(cron="@reboot")], [2]),
        ("OnCalendar=daily\nRandomizedDelaySec=1m\nAccuracySec=1h", [rome(every="day", jitter=60)], [3]),
        ("OnCalendar=daily\n[Unit]\nAfter=a.service\nRequires=a.service", [rome(every="day")], [5]),
        ("OnCalendar=often", [], [2]),
        ("OnUnitActiveSec=0", [], [2]),
        ("OnCalendar=daily\nUnit=a.target", [], [3]),
        ("Persistent=true", [], [0]),
    ],
)
def test_timings(pair, timer, expected, reported):
    config, imported = pair(timer)
    assert (list(timings(config).values()), imported.schedules) == (expected, len(expected))
    assert lines_of(imported) == [("a.timer", line) for line in reported]


def test_the_schedules_of_one_service_never_overlap(pair):
    timer = "OnCalendar=*:0/20\nOnCalendar=Mon 6:05\nOnBootSec=0\nOnActiveSec=90"
    config, _ = pair(timer, "ExecStart=echo 'a b'\nUser=nobody\nRuntimeMaxSec=10")
    jobs = config.jobs_as_run()
    assert {name: (config.schedules[name].job, job.lock, job.misfire) for name, job in jobs.items()} == {
        "a": ("a", None, "skip"),
        "a-2": ("a", None, "skip"),
        "a-boot": ("a", None, "once"),
        "a-boot-2": ("a-boot-2", "a", "once"),
    }
    assert {(job.user, job.overlap) for job in jobs.values()} == {("nobody", "skip")}
    assert (jobs["a-boot-2"].command, jobs["a-boot-2"].timeout) == ("sleep 90\necho 'a b'", 100)


def test_a_server_is_read_as_systemd_reads_it(tmp_path, write, convert):
    for name in ("db-dump@", "idle", "masked", "mine", "unused@"):
        write("[Timer]\nOnCalendar=daily\n", f"{LIB}/{name}.timer")
        write("[Service]\nExecStart=echo %p %i %I %j\nNice=1\n", f"{LIB}/{name}.service")
    write("[Timer]\nOnCalendar=hourly\n", f"{ETC}/mine.timer")
    write("[Service]\nEnvironment=ALL=1\n", f"{LIB}/service.d/00.conf")
    write("[Service]\nEnvironment=PREFIX=1\nNice=2\n", f"{ETC}/db-.service.d/10.conf")
    write("[Service]\nEnvironment=SHADOWED=1\n", f"{LIB}/db-dump@.service.d/20.conf")
    write("[Service]\nNice=3\n", f"{ETC}/db-dump@.service.d/20.conf")
    (tmp_path / ETC / "masked.timer").symlink_to("/dev/null")
    (tmp_path / ETC / "timers.target.wants").mkdir()
    for name in ("db-dump@15-a\\x2db.timer", "mine.timer"):
        (tmp_path / ETC / "timers.target.wants" / name).symlink_to(f"/{LIB}/absent")

    config, imported = convert(ETC, f"{LIB}/idle.timer", f"{LIB}/mine.timer", f"{LIB}/unused@.timer")
    enabled = {name: job.enabled for name, job in config.jobs.items()}
    assert enabled == {"db-dump@15-a-x2db": True, "mine": True, "idle": False}
    dump = config.jobs["db-dump@15-a-x2db"]
    assert dump.command == ("echo", "db-dump", "15-a\\x2db", "15/a-b", "dump")
    assert (dump.env, dump.limits.nice) == ({"ALL": "1", "PREFIX": "1"}, 3)
    assert config.schedules["mine"].timing.cron == "0 * * * *"
    assert sorted(name for name, _ in lines_of(imported)) == ["idle.timer", "masked.timer", "unused@.timer"]
    assert "systemctl mask --now 'db-dump@15-a\\x2db.timer'\n" in imported.yaml
    assert "systemctl disable --now mine.timer\n" in imported.yaml


def test_a_users_own_timers(tmp_path, write, convert):
    for name, line in {"plain": "", "boxed": "PrivateTmp=yes"}.items():
        write("[Timer]\nOnCalendar=daily\n", f".config/systemd/user/{name}.timer")
        write(f"[Service]\nExecStart=%h/job\n{line}\n", f".config/systemd/user/{name}.service")
    jobs = convert(".config/systemd/user/plain.timer", ".config/systemd/user/boxed.timer")[0].jobs
    assert (jobs["plain"].command, jobs["plain"].cwd) == ((f"{tmp_path}/job",), str(tmp_path))
    assert jobs["boxed"].command.endswith("\nsystemctl --user start --wait boxed.service")
    assert jobs["boxed"].user is None


def test_a_service_is_not_a_timer(convert):
    with pytest.raises(Invalid, match=r"give its timer: a\.timer"):
        convert("a.service")
