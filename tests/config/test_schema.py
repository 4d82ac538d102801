import re
from pathlib import Path

import jsonschema
import pytest

from recur.config.schema import json_schema
from recur.model.definition import KEYS
from tests.config.support import schema_errors

ROOT = Path(__file__).parents[2]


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
    assert schema["$defs"]["ScheduleKeys"]["properties"].keys() == KEYS.keys() | {"job", "renamed_from"}
    manual = (ROOT / "docs/keys.md").read_text()
    for shape in (schema, *schema["$defs"].values()):
        for key, details in shape["properties"].items():
            assert details["description"]
            assert re.search(rf"`{key}`", manual), key


@pytest.mark.parametrize(
    ("key", "default"),
    [("grace", "1m"), ("log_limit", "1MB"), ("retry", 0), ("misfire", "once"), ("cwd", None)],
)
def test_the_schema_gives_each_default_as_it_is_written(key, default):
    assert json_schema()["$defs"]["JobKeys"]["properties"][key].get("default") == default
