import re
import shlex

import pytest

from recur.cli.app import load
from recur.cli.commands import COMMANDS


@pytest.mark.parametrize("verb", COMMANDS)
def test_help_has_examples_that_use_real_flags(inline, verb):
    examples = re.split(r"Examples?:", inline(verb, "--help").out)[1]
    lines = re.findall(rf"recur {verb}\b([^|>\n]*)", examples)
    taken = {flag for one in load(verb).params for flag in one.opts}
    assert lines and {word for line in lines for word in shlex.split(line) if word.startswith("--")} <= taken


def test_the_first_help_groups_the_verbs(inline):
    assert re.search(r"Set up:\n  init .*Look:\n  status .*Act:\n", inline("--help").out, re.DOTALL)
    assert re.fullmatch(r"recur \d\S+\n", inline("--version").out)
