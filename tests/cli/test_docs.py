import re
import shlex
from pathlib import Path

import pytest

from recur.cli.app import load
from recur.cli.commands import COMMANDS

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def sections():
    """By title. A verb's is the heading's first word."""
    parts = re.split(r"(?m)^#+ (.*)\n", PAGE.read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@pytest.mark.parametrize("verb", COMMANDS)
def test_the_page_names_every_verb_and_flag(verb):
    page = sections()
    taken = {flag for one in load(verb).params for flag in one.opts if flag.startswith("--")}
    shared = flags_in(page["Shared flags"])
    if "TIMING" in page[verb]:
        shared |= flags_in(page["Timing flags"])
    assert taken - shared - flags_in(page[verb]) == set()
    usage = re.search(r"```text\n(.*?)```", page[verb], re.DOTALL)[1]
    assert flags_in(usage) <= taken


@pytest.mark.parametrize("verb", COMMANDS)
def test_help_has_examples_that_use_real_flags(inline, verb):
    examples = re.split(r"Examples?:", inline(verb, "--help").out)[1]
    lines = re.findall(rf"recur {verb}\b([^|>\n]*)", examples)
    taken = {flag for one in load(verb).params for flag in one.opts}
    assert lines and {word for line in lines for word in shlex.split(line) if word.startswith("--")} <= taken


def test_the_first_help_groups_the_verbs(inline):
    assert re.search(r"Set up:\n  init .*Look:\n  status .*Act:\n", inline("--help").out, re.DOTALL)
    assert re.fullmatch(r"recur \d\S+\n", inline("--version").out)
