import itertools
import os
import shutil
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from recur.config.importers.crons import Dialect
from recur.config.importers.crontab import Crontab, Host, crontabs_in, import_crontabs
from recur.errors import InvalidFile
from recur.model.codec import to_json
from recur.model.timing import Timing
from recur.structs import replace
from recur.timing.timeline import timeline

HOST = Host(zone="Europe/Rome", user="ops", home="/home/ops", has_sendmail=True)


def convert(text, *, system=False, name="crontab", dialect=None, host=HOST):
    data = text if isinstance(text, bytes) else text.encode()
    return import_crontabs([Crontab(name, data)], host, system=system, dialect=dialect and Dialect(dialect))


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
    assert [problem.line for problem in imported.problems] == [3, 4, 7, 8, 9]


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
        (b"0 0 L * * x", "to: debian, cronie", True),
        (b"0 0 */2 * 1 x", "to: supercronic", True),
        (rb"@daily date +\%F", "to: supercronic", True),
        (rb"@daily echo 'a\\b'", "to: cronie, supercronic", True),
        (b"-@daily x", "to: debian, supercronic", True),
        (b"CRON_TZ=UTC", "Debian's cron ignores it", True),
        (b"RANDOM_DELAY=5", "only cronie", True),
        (b"*/5 * * * * * * /bin/echo hi", "time field too many", False),
        (b"0 0 12 * * MON-FRI report", "time field too many", False),
        (b"0 0 1 1 * 2030 report", "time field too many", False),
        (b"30 3 * * 0 root test -e /run/x || scrub", "user column", False),
        (b"@daily no-such-account cd /srv && ./tidy", "user column", False),
        (b"61 * * * * x", "61", False),
        (b"0 0 31 2 * x", "never", False),
        (b"@sometimes x", "@sometimes", False),
        (b"0 3 * * *", "five time fields", False),
        (b"0 3 * * * %input", "empty", False),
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


@pytest.mark.parametrize(
    "command", ["7z a x.7z x", "sync && df", "sync /srv", "nice /usr/bin/x", "docker exec x"]
)
def test_these_are_commands(jobs, command):
    assert jobs(f"@daily {command}")[0]["command"] == command


def test_a_file_of_cron_d_needs_the_flag():
    imported = convert("@daily deploy artisan", name="/etc/cron.d/shop")
    assert (imported.schedules, imported.problems[0].fix) == (0, "add --system")


def test_files_imported_one_by_one_can_be_included_together(read, write):
    for name in ("shop", "art"):
        write(convert("* * * * * root php artisan", system=True, name=f"copies/{name}").yaml, f"{name}.yaml")
    assert list(read("include: [shop.yaml, art.yaml]").schedules) == ["shop-artisan", "art-artisan"]


def test_a_whole_server_at_once(read):
    crontabs = [
        Crontab("/etc/crontab", b"A=1\n@daily root tidy"),
        Crontab("/etc/cron.d/tidy", b"@daily root tidy"),
        Crontab("/var/spool/cron/crontabs/alice", b"@daily tidy"),
    ]
    jobs = read(import_crontabs(crontabs, HOST, system=True).yaml).jobs
    assert {name: (job.user, job.env.get("A")) for name, job in jobs.items()} == {
        "tidy": ("root", "1"),
        "tidy-2": ("root", None),
        "alice-tidy": ("alice", None),
    }


@pytest.mark.parametrize(
    ("dialect", "names"), [(None, ["a"]), (Dialect.DEBIAN, ["a"]), (Dialect.CRONIE, ["a", "b.cron"])]
)
def test_a_folder_gives_the_files_that_cron_reads(write, tmp_path, dialect, names):
    for name in ("a", "b.cron", "c~", "d.rpmsave", ".placeholder"):
        write("", name)
    paths, problems = crontabs_in(str(tmp_path), dialect)
    assert list(map(os.path.basename, paths)) == names
    assert len(problems) == 4 - len(names)


@pytest.mark.parametrize(
    ("dialect", "command", "path", "zone", "jitter"),
    [
        ("debian", r"echo 'a\b' %", "/usr/bin:/bin", "Europe/Rome", 0),
        ("cronie", r"echo 'a\\b' %", "/usr/bin:/bin:/usr/sbin:/sbin", "Asia/Tokyo", 300),
        ("supercronic", r"echo 'a\\b' \%", None, "Asia/Tokyo", 0),
    ],
)
def test_each_crons_habits(read, dialect, command, path, zone, jitter):
    config = read(
        convert("CRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\n@daily echo 'a\\\\b' \\%", dialect=dialect).yaml
    )
    (job,), (schedule,) = config.jobs.values(), config.schedules.values()
    assert (job.command, job.env.get("PATH")) == (command, path)
    assert (schedule.timing.timezone, schedule.timing.jitter) == (zone, jitter)


@pytest.mark.skipif(shutil.which("ldconfig", path="/usr/bin:/bin"), reason="sbin is merged into bin")
def test_a_program_that_only_cronie_finds():
    assert "on cronie's PATH" in convert("@daily cd / && ldconfig").problems[0].cause
    assert convert("@daily ldconfig", dialect="cronie").problems == []


def test_supercronics_variables_hold_for_the_whole_file(jobs):
    (job,) = jobs("A=1\n@daily date +%F\nA=2\nMAILTO=ops", dialect="supercronic")
    assert (job["command"], job["env"]["A"]) == ("date +%F", "2")
    assert job.keys().isdisjoint({"user", "overlap", "notify"})


@pytest.mark.parametrize(
    ("dialect", "fields", "keys"),
    [
        ("supercronic", "*/5 * * * * * *", {"cron": "*/5 * * * * *"}),
        ("supercronic", "*/5 * * * * *", {"cron": "*/5 * * * *"}),
        ("supercronic", "0 0 12 ? April Monday *", {"cron": "0 12 * 4 1"}),
        (
            "supercronic",
            "0 0 1 1 * 2030",
            {"cron": "0 0 1 1 *", "start": "2030-01-01", "until": "2030-12-31"},
        ),
        ("supercronic", "0 0 */2 * 1/2", {"cron": "0 0 1-31/2 * 1,3,5"}),
        ("supercronic", "0 0 1 1 * 2030,2032", None),
        ("supercronic", "0 0 12 * * MON", None),
        ("supercronic", "0 22-2 * * *", None),
        ("cronie", "7~7 0 * * *", {"cron": "7 0 * * *"}),
        ("cronie", "9~7 0 * * *", None),
        ("cronie", "5/15 * * * *", None),
        ("debian", "0~30 0 * * *", None),
        ("debian", "0 0 * * 5#3", None),
        ("debian", "0 0 * * sat-sun", None),
        ("cronie", "0 0 * * sat-sun", {"cron": "0 0 * * 0,6"}),
        ("cronie", "0 0 * * 0-0,5-0", {"cron": "0 0 * * 0,5,6"}),
        ("cronie", "0 0 * * fri-mon", None),
        ("debian", "0 0 * * 6-7", {"cron": "0 0 * * 0,6"}),
    ],
)
def test_each_crons_time_fields(read, dialect, fields, keys):
    schedules = read(convert(f"{fields} /bin/echo hi", dialect=dialect).yaml).schedules
    expected = {"echo-hi": Timing(**keys, timezone="Europe/Rome")} if keys else {}
    assert {name: schedule.timing for name, schedule in schedules.items()} == expected


@pytest.mark.parametrize(
    ("dialect", "text", "recipients", "mails_output"),
    [
        (None, "MAILTO=ops, $(x)\n@weekly df -h", "ops $(x)", True),
        ("debian", "@weekly df -h", "me", True),
        ("cronie", "MAILTO=$LOGNAME@example.org\n@weekly -n df -h", "me@example.org", False),
        (None, "@weekly df -h", None, False),
        ("debian", 'MAILTO=""\n@weekly df -h', None, False),
    ],
)
def test_output_is_mailed_as_cron_mails_it(read, write, dialect, text, recipients, mails_output):
    job = read(convert(text, dialect=dialect).yaml).jobs["df"]
    assert (job.command, job.notify_output, bool(job.notify)) == ("df -h", mails_output, bool(recipients))
    sendmail = write('echo "$@"; cat', "sendmail")
    for target in job.notify:
        words = [word.replace("/usr/sbin/sendmail", f"sh {sendmail}") for word in target.command]
        env = {"PATH": os.defpath, "LOGNAME": "me", "RECUR_ALERT_TITLE": "100% full"}
        mail = subprocess.check_output(words, input="body", env=env, text=True)
        assert mail.startswith(f"-i -- {recipients}\nSubject: 100% full\n") and mail.endswith("\n\nbody")


def test_without_sendmail_the_owner_is_not_mailed(jobs):
    assert "notify" not in jobs("@daily x", dialect="debian", host=replace(HOST, has_sendmail=False))[0]


@pytest.mark.parametrize(
    ("command", "rest"),
    [
        ("command -v debian-sa1-absent > /dev/null && debian-sa1 1 1", "debian-sa1 1 1"),
        (r"test -d / -a \! -d / && a 'b;c' >log 2>&1 && d", "a 'b;c' >log 2>&1 && d"),
        ("[ -d / ] && [ $(echo 1) = 2 ] && if a; then b; fi", "if a; then b; fi"),
        ("test -e /absent && { a; b; }", "{ a; b; }"),
    ],
)
def test_a_guard_that_says_no_is_no_failure(read, command, rest):
    (job,) = read(convert(f"@daily {command}").yaml).jobs.values()
    assert job.command == rest
    assert subprocess.call([*job.shell, "-c", job.only_if.command]) == 1


@pytest.mark.parametrize("rest", ["a || b", "a; b", "a & b", "if a; then b; fi; c"])
def test_a_guard_stays_where_more_runs_after_it(jobs, rest):
    assert jobs(f"@daily test -x a && {rest}")[0]["command"] == f"test -x a && {rest}"


def test_a_carriage_return_ends_a_line_only_where_nothing_else_does(jobs):
    assert [job["command"] for job in jobs("@daily one\r@hourly two\r")] == ["one", "two"]
    assert [job["command"] for job in jobs("@daily tr -d '\r'\r\n")] == ["tr -d '\r'"]


@pytest.mark.parametrize("line", ["0~3~*~*~*~job", "0 3 * * *~job now", "@daily~job"])
def test_a_non_breaking_space_is_named(line):
    imported = convert(line.replace("~", "\N{NO-BREAK SPACE}"))
    assert imported.schedules == 0 and "non-breaking space" in imported.problems[0].cause
