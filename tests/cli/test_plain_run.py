"""The usual `recur run` does without Typer, and must mean the same as with it."""

import inspect
import os
import random

import pytest

from recur.cli import app, starting
from recur.cli.commands import run
from recur.cli.plain_run import recognise

PARTS = [
    *(["--once"], ["--no-sync"], ["--help"], ["--"], ["--queue"], ["--on-st", "wait"], ["--on-stop=kill"]),
    *(["--on-stop", value] for value in ("wait", "leave", "kill", "LEAVE", "never")),
    *(["--log-format", value] for value in ("text", "json", "none")),
    *([flag, value] for flag in ("--queue", "--db", "--file") for value in ("a", "b c", "", "--once")),
]


def test_what_is_recognised_means_what_it_does_to_typer(monkeypatch):
    def meaning(given):
        call = inspect.signature(starting.start).bind(**given)
        call.apply_defaults()
        return call.arguments, os.environ.get("RECUR_DB"), os.environ.get("RECUR_FILE")

    by_typer, chance = [], random.Random(5)
    monkeypatch.setattr(run, "start", lambda **given: by_typer.append(meaning(given)))
    for _ in range(300):
        words = ["run", *(word for part in chance.choices(PARTS, k=chance.randrange(4)) for word in part)]
        monkeypatch.setattr("os.environ", {})
        if (given := recognise(words)) is None:
            assert not os.environ
            continue
        plainly = meaning(given)
        monkeypatch.setattr("os.environ", {})
        assert app.invoke(words) == 0 and by_typer[-1] == plainly, words
    assert len(by_typer) > 100


@pytest.mark.parametrize(
    "words", [[], ["status"], ["run", "--db", "postgresql://ann:secret@localhost/recur"]]
)
def test_the_rest_is_left_to_typer(words):
    assert recognise(words) is None
