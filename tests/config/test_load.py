"""How entries come together: defaults, shared jobs, calendars, paths and includes."""

import json
import os
import textwrap

import pytest
import yaml

from recur.config.load import load
from recur.config.sources import fingerprint
from recur.errors import InvalidFile
from recur.model.codec import to_json
from recur.model.job import Job, Misfire, Retry


def test_a_schedule_with_a_command_defines_its_job(read, entry, tmp_path):
    config = read(entry("cron: 0 3 * * *\nmisfire: all"))
    schedule = config.schedules["a"]
    assert config.jobs == {"a": Job(command="echo", misfire=Misfire.ALL, cwd=str(tmp_path))}
    assert (schedule.job, schedule.job_keys, *config.places["a"]) == ("a", {}, config.path, 2)


def test_moving_a_value_into_defaults_changes_nothing(read):
    inline = read(
        "schedules:\n a: {cron: '@DAILY', command: echo, timeout: 60m, timezone: asia/tokyo, exclude: sat}"
    )
    moved = read("""
        schedules:
          a: {cron: '@daily', command: echo}
        defaults: {timeout: 1h, timezone: Asia/Tokyo, exclude: Saturday}
    """)
    assert (inline.jobs, inline.schedules) == (moved.jobs, moved.schedules)


def test_an_entry_overrides_or_switches_off_a_default(read, tmp_path):
    config = read("""
        defaults: {timeout: 1h, retry: 2, notify: '${URL}', env: {A: 1, B: 2}, exclude: sat, command: echo}
        schedules:
          merged: {every: day, timeout: 5m, env: {B: 3}, retry: 0, notify: []}
          bare: {every: day, call: m:f, timeout: none, retry: none, notify: none, env: none, exclude: none}
    """)
    cwd = str(tmp_path)
    assert to_json(config.jobs["merged"]) == {
        "command": "echo",
        "timeout": 300,
        "env": {"A": "1", "B": "3"},
        "cwd": cwd,
    }
    assert config.jobs["bare"] == Job(call="m:f", cwd=cwd)
    assert [bool(schedule.timing.exclude) for schedule in config.schedules.values()] == [True, False]


@pytest.mark.parametrize(
    ("keys", "job_keys"),
    [
        ("", {}),
        ("timeout: 60m, misfire: all, args: [1], env: {A: 1}, cwd: ., grace: 60s", {}),
        ("misfire: once", {"misfire": "once"}),
        ("timeout: none, retry: 0, args: none", {"timeout": None, "retry": Retry(), "args": None}),
        ("args: [true]", {"args": [True]}),
        ("env: {A: 1, B: 2}", {"env": {"B": "2"}}),
        ("cwd: /", {"cwd": "/"}),
    ],
)
def test_a_schedule_keeps_what_differs_from_its_shared_job(read, keys, job_keys):
    config = read(f"""
        defaults: {{timeout: 1h, retry: 1}}
        jobs:
          shared: {{call: m:f, args: [1], misfire: all, env: {{A: 1}}}}
        schedules:
          a: {{every: day, job: shared, {keys}}}
    """)
    assert config.schedules["a"].job_keys == job_keys
    assert list(config.jobs) == ["shared"]


def test_a_schedule_may_run_the_job_of_a_later_one(read):
    config = read("schedules:\n a: {every: day, job: b, args: [1]}\n b: {every: hour, command: echo}")
    assert (config.schedules["a"].job, config.schedules["a"].job_keys) == ("b", {"args": ["1"]})


def test_calendars_are_folded_into_exclude(read):
    config = read("""
        calendars:
          office: {weekdays: [sun, sat], dates: 2027-08-09..2027-08-20}
        schedules:
          a: {every: day, command: echo, exclude: [office, 2027-08-21, fri]}
    """)
    assert to_json(config.calendars["office"]) == {
        "weekdays": [5, 6],
        "dates": [["2027-08-09", "2027-08-20"]],
    }
    exclude = {"weekdays": [4, 5, 6], "dates": [["2027-08-09", "2027-08-21"]]}
    assert to_json(config.schedules["a"].timing.exclude) == exclude


def test_anchors_and_merges(read):
    job = read("""
        x-first: &first {timeout: 1s, grace: 1s}
        x-second: &second {timeout: 2s, grace: 2s, max_age: 2s}
        jobs:
          a: {grace: 3s, <<: [*first, *second], command: echo}
    """).jobs["a"]
    assert (job.timeout, job.grace, job.max_age) == (1, 3, 2)


def test_paths_start_from_their_file_and_keep_symlinks(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ops")
    monkeypatch.chdir(tmp_path)
    write("include: conf.d/*.yaml\ndefaults: {env_file: .env}", "v[1]/schedules.yaml")
    write("jobs: {a: {call: m:f, python: ../venv/python}, b: {call: m:f, cwd: ~/x}}", "v[1]/conf.d/more.yaml")
    os.symlink("v[1]", "current")
    for folder in ("current", "v[1]"):
        jobs, root = load(f"{folder}/schedules.yaml").jobs, tmp_path / folder
        paths = (jobs["a"].cwd, jobs["a"].python, jobs["a"].env_file, jobs["b"].cwd)
        assert paths == (f"{root}/conf.d", f"{root}/venv/python", (f"{root}/.env",), "/home/ops/x")


def test_each_included_file_is_read_once(write, read, tmp_path):
    write("include: [../*.yaml, deep/*.yaml]\nschedules: {a: {every: day, job: j}}", "conf.d/a.yaml")
    write("jobs: {j: {command: echo}}", "conf.d/deep/j.yaml")
    config = read("include: [conf.d/*.yaml, conf.d/a.yaml]")
    assert config.places["a"][0] == f"{tmp_path}/conf.d/a.yaml"
    patterns = ["conf.d/*.yaml", "conf.d/a.yaml", "*.yaml", "conf.d/deep/*.yaml"]
    assert config.includes == tuple(f"{tmp_path}/{pattern}" for pattern in patterns)


def test_errors_of_all_files_come_together(write, refused):
    other = write("keep: 1d\njobs:\n  j: {command: echo}", "other.yaml")
    problems = refused("include: [other.yaml, gone.yaml]\njobs:\n  j: {command: echo}")
    assert [(problem.path == other, problem.line) for problem in problems] == [
        (True, 1),
        (True, 3),
        (False, 1),
    ]
    assert "included file" in problems[0].cause
    assert "schedules.yaml:3" in problems[1].cause
    assert "gone.yaml" in problems[2].cause


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "no file"), (".", "a folder"), ("pipe", "a pipe"), ("\udcff", "UTF-8")]
)
def test_what_is_no_file_is_refused(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InvalidFile, match=cause):
        load(str(tmp_path / name))


def test_the_fingerprint_follows_what_load_reads(write, tmp_path):
    path = write("include: conf.d/*.yaml")
    includes = load(path).includes
    changes = [
        lambda: None,
        lambda: write("jobs:", "conf.d/a.yaml"),
        lambda: write("jobs: {}", "conf.d/a.yaml"),
        lambda: os.rename(tmp_path / "conf.d/a.yaml", tmp_path / "conf.d/b.yaml"),
        lambda: write("include: conf.d/*.yaml # edited"),
        lambda: os.remove(path),
    ]
    seen = set()
    for change in changes:
        change()
        seen.add(fingerprint(path, includes))
    assert len(seen) == len(changes)
    write("not included", "conf.d/notes.txt")
    assert fingerprint(path, includes) in seen


def test_a_file_with_every_key_quoted_means_the_same(tmp_path):
    plain = """
        keep: 1d
        concurrency: 2
        queues: {slow: 1}
        calendars: {shut: {holidays: IT}}
        defaults: {retry: {times: 2, delay: 1m}, env: {A: b}}
        schedules:
          job: {every: day, exclude: shut, queue: slow, call: a:b, args: {x: [1]}, limits: {nice: 5},
                notify: {command: cat}, on_failure: {command: "true"}}
    """
    path = tmp_path / "schedules.yaml"
    path.write_text(textwrap.dedent(plain))
    expected = load(str(path))
    path.write_text(json.dumps(yaml.safe_load(plain)))
    quoted = load(str(path))
    assert (quoted.settings, quoted.jobs, quoted.schedules) == (
        expected.settings,
        expected.jobs,
        expected.schedules,
    )
