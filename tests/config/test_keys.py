"""Each key's value, from how it is written to its canonical form."""

import json

import jsonschema
import pytest
import yaml

from recur.config.schema import json_schema
from recur.model.declared import Job, Settings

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
    ("ping: https://example.org/${KEY}", "ping", "https://example.org/${KEY}"),
    ("expect_success_every: 26h", "expect_success_every", 93600),
]


@pytest.mark.parametrize(("lines", "key", "value"), JOB_VALUES)
def test_job_value(read, entry, lines, key, value):
    job = read(entry(lines)).jobs["a"]
    assert json.dumps(job.get(key)) == json.dumps(value)
    assert (key in job) == (value is not None)
    assert Job.from_keys(job).cwd == job["cwd"]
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
    assert read(entry(lines)).schedules["a"].timing.get(key) == value


@pytest.mark.parametrize(
    "content", ["", "# nothing yet\n", "---\n", "schedules: {}", "schedules:\njobs:\nqueues:"]
)
def test_an_empty_file_is_valid(read, content):
    config = read(content)
    assert (config.schedules, config.jobs, config.settings) == ({}, {}, Settings())


def test_settings(read):
    settings = read("concurrency: 8\nqueues: {heavy: 2, default: 4}\nkeep: 1w").settings
    assert settings == Settings(8, {"heavy": 2, "default": 4}, 604800)


def test_norway_is_not_false(read):
    assert read("calendars: {oslo: {holidays: NO}}").calendars["oslo"]["holidays"] == ["NO"]
