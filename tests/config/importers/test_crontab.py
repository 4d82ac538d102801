import itertools
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from recur.config.importers.crontab import import_crontab
from recur.errors import InvalidFile
from recur.model.codec import to_json
from recur.model.timing import Timing
from recur.timing.timeline import timeline


def convert(text, *, system=False, name="crontab"):
    data = text if isinstance(text, bytes) else text.encode()
    return import_crontab(data, name=name, system=system, zone="Europe/Rome", home="/home/ops", user="ops")


@pytest.fixture
def jobs(read):
    return lambda text, **options: list(
        map(to_json, read(convert(text, **options).yaml.encode()).jobs.values())
    )


def test_an_entry_means_what_it_meant(read):
    imported = convert("# nightly\n30 2 * * * /opt/backup.sh # not a comment\n")
    config = read(imported.yaml)
    assert config.schedules["backup"].timing == Timing(cron="30 2 * * *", timezone="Europe/Rome")
    assert to_json(config.jobs["backup"]) == {
        "command": "/opt/backup.sh # not a comment",
        "shell": ["/bin/sh"],
        "user": "ops",
        "cwd": "/home/ops",
        "env": {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"},
        "overlap": "concurrent",
        "misfire": "skip",
    }
    assert "  # nightly\n  backup:" in imported.yaml
    assert imported.problems == []


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("A=010", "010"),
        ("  A = two words  ", "two words"),
        ("A=' padded '", " padded "),
        ('"A"="it\'s"', "it's"),
        ("A=", ""),
        ("A=x # kept", "x # kept"),
        ("A=$HOME:100%", "$HOME:100%"),
        ("A=a\tb\u2028\u00a0", "a\tb\u2028\u00a0"),
        ("A=crlf\r", "crlf"),
    ],
)
def test_a_variable_holds_from_its_line_on(jobs, line, value):
    found = jobs(f"@daily one\n{line}\n@daily two\nA=later\n@daily three")
    assert [job["env"].get("A") for job in found] == [None, value, "later"]


def test_variables_that_cron_acts_on(read):
    text = "SHELL=/bin/bash\nHOME=/srv\nCRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\nMAILTO=a,b\n@daily one\n"
    imported = convert(text + 'MAILTO=""\nCRON_TZ=\nTZ=UTC\n@daily two')
    config = read(imported.yaml)
    one, two = map(to_json, config.jobs.values())
    assert (one["shell"], one["cwd"], one["notify"][0]["command"][-2:]) == (["/bin/bash"], "/srv", ["a", "b"])
    assert "notify" not in two
    timings = [(s.timing.timezone, s.timing.jitter) for s in config.schedules.values()]
    assert timings == [("Asia/Tokyo", 300), ("Europe/Rome", 300)]
    assert [problem.line for problem in imported.problems] == [3, 4, 5, 8]


@pytest.mark.parametrize("shell", ["/bin/sh", "other-shell"])
@pytest.mark.parametrize(
    ("command", "output"),
    [
        (r"echo 100\%", "100%\n"),
        (r"printf '\%s' 'a\b' 'c\\d'", r"a\bc\d"),
        (r"cat%one%%$HOME 'two' \%", "one\n\n$HOME 'two' %\n"),
        ("true; cat # note%INPUT% indented%", "INPUT\n indented\n"),
        ("cat%\ttab", "\ttab\n"),
        ("cat%", ""),
        ("false | true; echo a: '#'", "a: #\n"),
    ],
)
def test_a_command_does_what_it_did(jobs, tmp_path, shell, command, output):
    (tmp_path / "other-shell").symlink_to("/bin/sh")
    (job,) = jobs(f"SHELL={tmp_path / shell}\n* * * * * {command}")
    words = job["command"] if isinstance(job["command"], list) else [*job["shell"], "-c", job["command"]]
    assert subprocess.check_output(words, stdin=subprocess.DEVNULL, text=True) == output


def test_a_system_crontab_names_its_users(read, monkeypatch):
    homes = {"~web": "/tmp", "~daemon": "/nonexistent"}
    monkeypatch.setattr("os.path.expanduser", lambda path: homes.get(path, path))
    text = "17 *\t* * *\tweb  tidy\n@reboot daemon warm"
    jobs = read(convert(text, system=True, name="/etc/cron.d/app").yaml).jobs
    assert {name: (job.user, job.cwd, job.misfire) for name, job in jobs.items()} == {
        "app-tidy": ("web", "/tmp", "skip"),
        "app-warm": ("daemon", "/", "once"),
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cd /srv && nice -n 10 python3 manage.py clearsessions >> log 2>&1", "manage-clearsessions"),
        ("test -x /usr/bin/certs && certs -q renew", "certs-renew"),
        ("if [ -x /bin/Rotate ]; then A=1 /bin/Rotate; fi", "rotate"),
        ("flock -n /tmp/a.lock $HOME/bin/sync_mail.sh", "sync-mail"),
        ("/opt/1234", "job"),
    ],
)
def test_names_are_readable_and_distinct(read, command, name):
    assert list(read(convert(f"@daily {command}\n" * 2).yaml).schedules) == [name, f"{name}-2"]


@pytest.mark.parametrize(
    "timing", ["5-55/10 * * * *", "09,39 3 * * 7", "0 22 1-7 * sat", "0 0 */2 * 1", "*/90 */24 * * *"]
)
def test_slots_are_crons(read, timing):
    (schedule,) = read(convert(f"{timing} true").yaml).schedules.values()
    slots = timeline(schedule.timing)
    start = datetime(2027, 1, 1, tzinfo=ZoneInfo("Europe/Rome"))
    slot = start.timestamp()
    for expected in itertools.islice(CronSim(timing, start), 30):
        slot = slots.after(slot)
        assert slot == expected.timestamp()


@pytest.mark.parametrize(
    ("line", "words", "kept"),
    [
        (b"0 3 * * * tar cf $(date +%F).tar .", "first %", True),
        (b"*/90 * * * * x", "'0 * * * *'", True),
        (b"0 22-2 * * * x", "wraps", True),
        (b"PATH=$PATH:/s3cret", "not expanded", True),
        (b"MAILFROM=s3cret", "no effect", True),
        (b"61 * * * * x", "61", False),
        (b"0 0 31 2 * x", "never", False),
        (b"@sometimes x", "@sometimes", False),
        (b"0 3 * * *", "five time fields", False),
        (b"0 3 * * * -n x", "options", False),
        (b"export A=s3cret", "NAME=value", False),
        (b"export A=s3cret and then more words", "NAME=value", False),
        (b"A-B=s3cret", "variable's name", False),
        (b"LOGNAME=x", "LOGNAME", False),
        (b"@daily echo caf\xe9", "UTF-8", False),
    ],
)
def test_every_difference_is_reported_by_line(read, line, words, kept):
    imported = convert(b"# caf\xe9\n" + line + b"\n@daily last")
    (problem,) = imported.problems
    assert (problem.path, problem.line) == ("crontab", 2)
    assert words in problem.cause
    assert "s3cret" not in str(problem)
    assert ("NOT IMPORTED (line 2)" not in imported.yaml) == kept
    assert "last" in read(imported.yaml).schedules


def test_nothing_runs_in_a_guessed_zone(read):
    imported = convert("CRON_TZ=Mars/Base\n@daily x")
    assert [problem.line for problem in imported.problems] == [1, 2]
    assert read(imported.yaml).schedules == {}


@pytest.mark.parametrize(
    "text", ["#" * 1_000_001, f"A={'x' * 500_000}\n" + "B=1\n@daily x\n" * 1000], ids=["in", "out"]
)
def test_too_large(text):
    with pytest.raises(InvalidFile, match="in parts"):
        convert(text)


def test_a_user_called_none_stays_a_user(jobs):
    assert jobs("@daily none tidy", system=True)[0]["user"] == "none"
