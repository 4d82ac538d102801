"""Damaged input gives a result or a list of problems, and nothing else."""

import json
import random
from pathlib import Path

from recur.config.importers.crontab import Crontab, Host, import_crontabs
from recur.errors import InvalidFile
from recur.model.codec import from_json, to_json
from recur.model.definition import KEYS
from recur.model.job import Job

ROUNDS = 300
EXAMPLE = (Path(__file__).parents[2] / "schedules.example.yaml").read_bytes()
CRONTAB = b"""\
# a comment
SHELL=/bin/sh
MAILTO="ops"
CRON_TZ=Europe/Rome
HOME = /tmp
*/5 1-3 * jan mon root date +\\%F | cat%one%two
@reboot root [ -x /bin/x ] && x 'a: b'
"""
SCRAPS = [
    *(sign.encode() for sign in "\n\r\t :,-#*&!|>%@=~?'\"\\[]{}\0\x85\u00a0\u2028\ufeff\u201c\u0663\u00b2"),
    *(b"\xff", b": ", b"\n  ", b"<<: ", b"&a ", b"*a", b"---\n", b"none", b"9" * 30, b"${", b"\\0"),
]
VALUES = [
    *(
        "",
        "''",
        "' '",
        "none",
        "[]",
        "{}",
        "[[]]",
        "[{}]",
        "[none]",
        "['']",
        "{a: b}",
        "{'': ''}",
        "','",
        "0",
        "1",
        "-1",
    ),
    *("1s", "day", "sat", "m:f", "a", "'~x'", '"\\0"', '"\\n"', "9" * 5000, "\u0663", "\u00b2", "'http://['"),
    *("{command: []}", "{call: m:f, args: {}}", "{times: []}", "2027-01-01", "[a, [b]]", "__main__:f"),
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data))
        data = data[:start] + rng.choice(SCRAPS) + data[start + rng.choice([0, 0, 1, 8]) :]
    return data


def loads(read, data):
    try:
        config = read(data)
    except InvalidFile as error:
        assert error.problems
        assert all(problem.line and problem.fix for problem in error.problems), data
        return False
    for job in config.jobs.values():
        assert bool(job.command) != bool(job.call)
        assert from_json(Job, json.loads(json.dumps(to_json(job), allow_nan=False))) == job
    for schedule in config.schedules.values():
        timing = schedule.timing
        assert getattr(timing, timing.kind)
    return True


def test_a_damaged_file(read):
    rng = random.Random(1)
    assert {loads(read, damaged(EXAMPLE, rng)) for _ in range(ROUNDS)} == {True, False}


def test_any_value_under_any_key(read):
    rng = random.Random(2)
    entry_keys = sorted(KEYS.keys() | {"job"})
    places = [
        ("schedules:\n a:\n  <<: {every: day, command: x}\n  ", entry_keys),
        ("jobs: {j: {call: m:f}}\nschedules:\n a:\n  <<: {every: day, job: j}\n  ", entry_keys),
        ("schedules: {a: {every: day, command: x}}\ndefaults:\n  ", entry_keys),
        ("calendars:\n c:\n  ", ["weekdays", "dates", "holidays"]),
        ("", ["defaults", "jobs", "schedules", "calendars", "queues", "keep", "concurrency", "include"]),
    ]
    outcomes = set()
    for _ in range(ROUNDS * 3):
        start, keys = rng.choice(places)
        outcomes.add(loads(read, f"{start}{rng.choice(keys)}: {rng.choice(VALUES)}\n".encode()))
    assert outcomes == {True, False}


def test_a_damaged_crontab_still_gives_a_valid_file(read):
    rng, host = random.Random(3), Host(zone="UTC", home="/", user="root", has_sendmail=True)
    for _ in range(ROUNDS):
        data = damaged(CRONTAB, rng)
        imported = import_crontabs([Crontab("c", data)], host, system=rng.random() < 0.5)
        assert loads(read, imported.yaml.encode()), data
