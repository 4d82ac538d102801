"""The files that recur ships, and the example as people save it."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from recur.config.schema import json_schema
from recur.config.starter import host_zone, starter_text
from recur.model.declared import JOB_KEYS, TIMING_KEYS

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "schedules.example.yaml").read_text()
STARTER = starter_text("Asia/Tokyo")
UNCOMMENTED_STARTER = re.sub(r"(?m)^  # ", "  ", STARTER)


def schema_errors(text):
    as_editors_see_it = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return list(jsonschema.Draft202012Validator(json_schema()).iter_errors(as_editors_see_it))


def meaning(config):
    return (
        config.settings,
        config.jobs,
        {name: (s.job, s.timing, s.job_keys) for name, s in config.schedules.items()},
    )


@pytest.mark.parametrize("text", [EXAMPLE, STARTER], ids=["example", "starter"])
def test_shipped_files_load_cleanly_and_run_at_once(read, text):
    config = read(text)
    assert config.warnings == []
    assert any(schedule.timing.get("first_run") == "now" for schedule in config.schedules.values())
    assert schema_errors(text) == []


def test_the_starters_comments_are_valid_too(read):
    schedules = read(UNCOMMENTED_STARTER).schedules
    assert [schedule.timing["timezone"] for schedule in schedules.values()] == ["Asia/Tokyo"] * 3
    assert schema_errors(UNCOMMENTED_STARTER) == []


@pytest.mark.parametrize("variable", ["Asia/Tokyo", ":Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo"])
def test_host_zone(monkeypatch, variable):
    monkeypatch.setenv("TZ", variable)
    assert host_zone() == "Asia/Tokyo"


def test_host_zone_passes_over_what_is_no_name(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    expected = host_zone()
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    assert host_zone() == expected


@pytest.mark.parametrize(
    "text",
    [
        "schedule: {}",
        "schedules: {a: {every: day, comand: x}}",
        "schedules: {a: {command: x}}",
        "schedules: {a: {every: day, cron: 0 3 * * *, command: x}}",
        "jobs: {my job: {command: x}}",
        "jobs: {a: {command: x, misfire: never}}",
        "jobs: {a: {command: x, timeout: 30}}",
        "jobs: {a: {command: x, retry: {delay: 1m}}}",
    ],
)
def test_schema_and_reader_both_refuse(refused, text):
    assert schema_errors(text)
    assert refused(text)


def test_every_key_is_described_in_the_schema_and_the_manual():
    schema = json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["$defs"]["ScheduleKeys"]["properties"].keys() == JOB_KEYS | TIMING_KEYS | {"job"}
    manual = (ROOT / "docs/file.md").read_text()
    for shape in (schema, *schema["$defs"].values()):
        for key, details in shape["properties"].items():
            assert details["description"]
            assert re.search(rf"`{key}`", manual), key


SAME_MEANING = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "document marks": lambda text: f"---\n{text}---\n".encode(),
    "capitals": lambda text: re.sub(
        r"\b(schedules|every|command|delay|on_failure):", lambda m: m[0].upper(), text
    ).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "space before colons": lambda text: text.replace("every:", "every  :").encode(),
    "tabs after colons": lambda text: text.replace("every: ", "every:\t").encode(),
    "non-breaking space at ends": lambda text: re.sub(
        r"(?m)^( +\w+: \w[^#\n]*)$", "\\1\u00a0", text
    ).encode(),
    "non-breaking space in a timing": lambda text: text.replace("5 * *", "5\u00a0*\u00a0*").encode(),
    "other spellings": lambda text: (
        text.replace("at: 10:00", "at: 10am").replace("10m", "10 minutes").encode()
    ),
}


@pytest.mark.parametrize("change", SAME_MEANING)
def test_the_example_saved_another_way(read, change):
    changed = SAME_MEANING[change](EXAMPLE)
    assert changed != EXAMPLE.encode()
    assert meaning(read(changed)) == meaning(read(EXAMPLE))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n    ", "\n\t", "tab"),
        ("\n    ", "\n\u00a0\u00a0\u00a0\u00a0", "non-breaking"),
        ("\n    cron", "\n  \u00a0 cron", "non-breaking"),
        ("every: ", "every:\u00a0", "non-breaking"),
        ('"*/15 * * * *"', "\u201c*/15 * * * *\u201d", "curly"),
        ('"010"', "\u2018010\u2019", "curly"),
        ("2027-12-24", "12/11/2027", "12/11/2027"),
    ],
)
def test_the_example_damaged(refused, old, new, cause):
    assert cause in str(refused(EXAMPLE.replace(old, new).encode()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_syntax_error_is_explained_in_any_encoding(refused, encoding):
    (problem,) = refused("schedules:\r\n  a:\r\n    cron: @daily\r\n    command: echo è\r\n".encode(encoding))
    assert (problem.line, problem.fix) == (3, 'write cron: "@daily"')
