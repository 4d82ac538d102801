"""The files that recur ships, and the example as people save it."""

import re
from pathlib import Path

import pytest

from recur.config.starter import starter_text
from tests.config.support import schema_errors

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "schedules.example.yaml").read_text()
STARTER = starter_text("Asia/Tokyo")
UNCOMMENTED_STARTER = re.sub(r"(?m)^  # ", "  ", STARTER)


def meaning(config):
    return (
        config.settings,
        config.jobs,
        config.schedules,
    )


@pytest.mark.parametrize("text", [EXAMPLE, STARTER], ids=["example", "starter"])
def test_shipped_files_load_cleanly_and_run_at_once(read, text):
    config = read(text)
    assert config.warnings == ()
    assert any(schedule.timing.first_run == "now" for schedule in config.schedules.values())
    assert schema_errors(text) == []


def test_the_starters_comments_are_valid_too(read):
    schedules = read(UNCOMMENTED_STARTER).schedules
    assert [schedule.timing.timezone for schedule in schedules.values()] == ["Asia/Tokyo"] * 3
    assert schema_errors(UNCOMMENTED_STARTER) == []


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
