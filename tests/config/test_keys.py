"""Each key's value, from how it is written to its canonical form."""

import json

import jsonschema
import pytest
import yaml

from recur.config.keys import FORMS, read_key
from recur.config.schema import json_schema
from recur.model.codec import from_json, to_json
from recur.model.definition import Settings
from recur.model.job import Job
from recur.model.keys import Syntax

SCHEMA = jsonschema.Draft202012Validator(json_schema())

JOB_VALUES = [
    ("command: [make, 010, NO, '']", "command", ["make", "010", "NO", ""]),
    ("command: |\n  one\n  two", "command", "one\ntwo"),
    ("command: true", "command", "true"),
    ("command: !!str echo", "command", "echo"),
    ("command: 'echo a\\ '", "command", "echo a\\ "),
    ("call: app.tasks:Jobs.clean", "call", "app.tasks:Jobs.clean"),
    ("args: [010, true, 1.50, ~]", "args", ["010", "true", "1.50", "~"]),
    ("args: one", "args", ["one"]),
    ("args: []", "args", None),
    ("args: none", "args", None),
    ('command: [printf, "<%s>"]\nargs: "none"', "args", ["none"]),
    ("args: 'null'", "args", ["null"]),
    ("call: m:f\nargs: '~'", "args", ["~"]),
    ("user: 'none'", "user", "none"),
    ("lock: 'null'", "lock", "null"),
    ("python: 'none'", "python", "none"),
    ("shell: 'none'", "shell", ["none"]),
    ("preload: 'none'", "preload", ["none"]),
    ("on_start: 'none'", "on_start", {"command": "none"}),
    ("timeout: 'none'", "timeout", None),
    (
        "call: m:f\nargs: [010, '010', NO, true, 1.5, ~, 10:00]",
        "args",
        [10, "010", "NO", True, 1.5, None, "10:00"],
    ),
    (
        "call: m:f\nargs: {day: 2027-01-02, ids: [0x1F], a: }",
        "args",
        {"day": "2027-01-02", "ids": [31], "a": None},
    ),
    ("call: m:f\nargs: 0", "args", [0]),
    ("shell: /bin/sh", "shell", ["/bin/sh"]),
    ("shell: \"'/opt/my sh' -e\"", "shell", ["/opt/my sh", "-e"]),
    ("shell: [zsh, -f]", "shell", ["zsh", "-f"]),
    ("python: python3.9", "python", "python3.9"),
    ("preload: json", "preload", ["json"]),
    (
        "env: {PIN: 010, OK: NO, AT: 10:00, N: none}",
        "env",
        {"PIN": "010", "OK": "NO", "AT": "10:00", "N": "none"},
    ),
    ("env: {EMPTY: '', SPACED: ' a '}", "env", {"EMPTY": "", "SPACED": " a "}),
    ("env:", "env", None),
    ("user: 0", "user", "0"),
    ("limits: {memory: 2GB, cpu: 1.5}", "limits", {"memory": 2_000_000_000, "cpu": 1.5}),
    ("limits: {memory: 1GiB, processes: 200}", "limits", {"memory": 2**30, "processes": 200}),
    ("limits: {nice: -5, io: Idle}", "limits", {"nice": -5, "io": "idle"}),
    ("limits: {nice: 0}", "limits", {"nice": 0}),
    ("user: 'www-data : adm'", "user", "www-data:adm"),
    ("umask: 027", "umask", "027"),
    ("umask: '0027'", "umask", "027"),
    ("umask: 0o27", "umask", "027"),
    ("umask: 000", "umask", "000"),
    ("stop_grace: 2m", "stop_grace", 120),
    ("stop_grace: 0s", "stop_grace", 0),
    ("stop_grace: 10s", "stop_grace", None),
    ("limits: none", "limits", None),
    ("timeout: 1h30m", "timeout", 5400),
    ("timeout: 15\u00a0Minutes", "timeout", 900),
    ("timeout: none", "timeout", None),
    ("timeout: null", "timeout", None),
    ("retry: 3", "retry", {"times": 3}),
    ("retry: {times: 3, delay: 30s, backoff: 2.0, max_delay: 60m}", "retry", {"times": 3}),
    ("retry: {times: 1, delay: 0s, backoff: 1.5}", "retry", {"times": 1, "delay": 0, "backoff": 1.5}),
    ("retry: {times: 0, delay: 1m}", "retry", None),
    ("overlap: Replace", "overlap", "replace"),
    ("lock: db", "lock", "db"),
    ("misfire: ALL", "misfire", "all"),
    ("misfire: once", "misfire", None),
    ("grace: 1m", "grace", None),
    ("grace: 0s", "grace", 0),
    ("max_age: 2d", "max_age", 172800),
    ("max_backlog: 010", "max_backlog", 10),
    ("overflow: drop_oldest", "overflow", "drop-oldest"),
    ("queue: default", "queue", None),
    ("log_limit: 64MB", "log_limit", 64_000_000),
    ("on_start: echo hi", "on_start", {"command": "echo hi"}),
    ("on_success: [echo, hi]", "on_success", {"command": ["echo", "hi"]}),
    ("on_retry: {call: m:f, args: []}", "on_retry", {"call": "m:f"}),
    ("on_failure: {call: m:f, args: [1]}", "on_failure", {"call": "m:f", "args": [1]}),
    ("notify: https://example.org/x", "notify", ["https://example.org/x"]),
    ("notify: ['${URL}', {command: cat}]", "notify", ["${URL}", {"command": "cat"}]),
    ("notify_after: 3", "notify_after", 3),
    ("notify_output: Yes", "notify_output", True),
    ("notify_output: false", "notify_output", None),
    ("ping: https://example.org/${KEY}", "ping", "https://example.org/${KEY}"),
    ("expect_success_every: 26h", "expect_success_every", 93600),
]


@pytest.mark.parametrize(("lines", "key", "value"), JOB_VALUES)
def test_job_value(read, entry, lines, key, value):
    job = read(entry(lines)).jobs["a"]
    stored = to_json(job)
    assert json.dumps(stored.get(key)) == json.dumps(value)
    assert (key in stored) == (value is not None)
    assert from_json(Job, stored) == job
    SCHEMA.validate(json.loads(json.dumps(yaml.safe_load(entry(lines)), default=str)))


@pytest.mark.parametrize(
    ("lines", "key", "value"),
    [
        ("at: 15:00", "at", ["15:00:00"]),
        ("at: [10:00, 9am]", "at", ["09:00:00", "10:00:00"]),
        ("every: hour\nat: :05", "at", [":05:00"]),
        ("timezone: europe/rome", "timezone", "Europe/Rome"),
        ("timezone: UTC", "timezone", None),
        ("max_runs: 010", "max_runs", 10),
        ("Max-Runs: 3", "max_runs", 3),
        ("until: none", "until", None),
        ("exclude: sat, SUN", "exclude", {"weekdays": [5, 6]}),
        ("exclude: []", "exclude", None),
    ],
)
def test_timing_value(read, entry, lines, key, value):
    assert to_json(read(entry(lines)).schedules["a"].timing).get(key) == value


@pytest.mark.parametrize(
    "content", ["", "# nothing yet\n", "---\n", "schedules: {}", "schedules:\njobs:\nqueues:"]
)
def test_an_empty_file_is_valid(read, content):
    config = read(content)
    assert (config.schedules, config.jobs, config.settings) == ({}, {}, Settings())


def test_settings(read):
    settings = read("concurrency: 8\nqueues: {heavy: 2, default: 4}\nkeep: 1w").settings
    assert settings == Settings(concurrency=8, queues={"heavy": 2, "default": 4}, keep=604800)


def test_norway_is_not_false(read):
    assert read("calendars: {oslo: {holidays: NO}}").calendars["oslo"].holidays == ("NO",)


def test_a_quoted_none_is_a_path(read, refused, entry, tmp_path):
    assert read(entry("env_file: 'none'")).jobs["a"].env_file == (f"{tmp_path}/none",)
    assert f"{tmp_path}/null" in refused("include: 'null'")[0].cause


def test_every_syntax_has_a_form():
    assert FORMS.keys() | {Syntax.CHOICE} == set(Syntax)


@pytest.mark.parametrize(
    ("key", "canonical", "spellings"),
    [
        ("cron", "0 0 * * *", ["@DAILY", "@midnight", " 00\t0 ? * */1 ", "0 0 0 * * *"]),
        ("cron", "*/5 9-17 * 1-3 1-5", ["*/05 9-12,13-17 * jan-mar Mon-Fri"]),
        ("cron", "0-55/5 0-2,22,23 L * 0", ["0/5 22-2 l * 7"]),
        ("cron", "@reboot", ["@Reboot"]),
        ("rrule", "FREQ=WEEKLY;BYDAY=MO,FR", ["rrule:byday=fr, mo; interval=1;freq=weekly;wkst=mo;"]),
        ("every", "1h", ["60m", "hour", "Hourly", "1 hour", "3600s"]),
        ("every", "24h", ["1440m"]),
        ("every", "day", ["1d", "1 day", "daily"]),
        ("every", "2 weeks", ["2w", "fortnight"]),
        ("every", "year", ["12 months"]),
        ("at", ["09:00:00", "21:00:00"], ["9:00 PM, 9am", ["21:00", "9 a.m.", "09:00"]]),
        ("at", ["00:00:00", "12:00:00"], ["12am and 12pm", "noon, midnight"]),
        ("at", [":05:00"], [":05"]),
        ("days", ["mon", "sat", "sun"], ["Sat-Mon", "weekends, Monday"]),
        (
            "days",
            ["1", "2", "last", "1st mon"],
            ["first Monday, last day, 1st, 02", ["1-2", "last", "1 mon"]],
        ),
        ("days", ["3rd workday"], ["third business day"]),
        ("months", [1, 11, 12], ["nov-jan", "January, 11, 12"]),
        ("timezone", "America/New_York", ["america/new york"]),
        ("timezone", "UTC", ["utc", "Etc/UTC"]),
        ("start", "2027-03-10", ["2027-3-10 00:00"]),
        ("start", "2027-03-10T09:00:00", ["2027-03-10 09:00", "2027-03-10 9am"]),
        ("until", "2027-03-10T08:00:00Z", ["2027-03-10T09:00+01:00", "2027-03-10 08:00:00.000 UTC"]),
        ("first_run", "now", ["NOW", "0s"]),
        ("first_run", "1h30m", ["90 minutes", "in 90m"]),
        ("provider", "app.times:next_slot", [" app.times : next_slot"]),
        ("shift", "previous", ["Previous"]),
        ("max_runs", 3, ["03"]),
        ("jitter", 90, ["1m30s"]),
    ],
)
def test_spellings_of_one_meaning(key, canonical, spellings):
    assert [to_json(read_key(key, spelling)) for spelling in spellings] == [canonical] * len(spellings)
