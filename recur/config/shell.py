"""Mistakes that a shell command's text shows, on any machine."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from recur.model.job import Job
from recur.timing.checks import Advice

BOURNE_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})

_PASTED = re.compile("[\u00a0\u200b\u202f\u201c\u201d]|(?:^|[ =])\u2018")
_BALANCED = re.compile(r"""(?:[^'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")*+""")
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+"|`[^`]*+`|(?<!\S)#[^\n]*+""", re.DOTALL)
_INNERMOST_GROUP = re.compile(r"\([^()]*+\)")
_DEEPEST_GROUP = 8
_STATEMENT = re.compile(r"[^\s;](?:[&|]\s*+|[^\n;])*+")  # a line that ends with && or | goes on
_CONDITION = re.compile(
    r"((then|do|else|\{)\s+)?(if|elif|while|until|!|\[\[?|test|grep|pgrep|command|type|which)\s"
)
_JUMP = re.compile(r"&&\s*(exit|return|break|continue)\b")
_END_OF_BLOCK = re.compile(r"(then|do|else|elif|fi|done|esac)\b|\}|\S*\)")


def is_bourne(job: Job) -> bool:
    return not job.shell or os.path.basename(job.shell[0]) in BOURNE_SHELLS


def mistakes(job: Job) -> Iterator[Advice]:
    """In its command, its hooks and its condition."""
    for key, work in job.work.items():
        if (
            isinstance(work.command, str)
            and (mistake := _mistake(work.command, job.shell))
            and is_bourne(job)
        ):
            yield Advice(key, *mistake)


@lru_cache(maxsize=2048)  # a large file repeats its commands
def _mistake(command: str, shell: tuple[str, ...] | None) -> tuple[str, str] | None:
    """A cause and its fix."""
    if not command.isascii() and _PASTED.search(command):
        return "the shell takes this command's curly quotes or odd spaces for text", "type them again"
    if "\n" not in command and "#" not in command and not _BALANCED.fullmatch(command):
        return (
            "a quote in this command is never closed",
            "YAML drops all that follows ' #'; if that cut it short, put the whole command in quotes",
        )
    if (line := _line_that_hides_a_failure(command)) and _stops_at_failures(shell):
        return (
            f"in line {line} of this command, a failure before && is ignored: what follows still runs",
            "put each step on a line of its own, without &&; if that is meant, add || true",
        )
    return None


def _stops_at_failures(shell: tuple[str, ...] | None) -> bool:
    return not shell or any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in shell)


def _line_that_hides_a_failure(command: str) -> int | None:
    """`sh -e` does not stop when `a` fails in `a && b`, so a later command runs and gives the status."""
    if "&&" not in command or "$?" in command or "set +e" in command:
        return None
    code = _QUOTED_OR_COMMENT.sub(lambda part: (" " if part[0][0] == "#" else "x") * len(part[0]), command)
    code = code.partition("<<")[0]  # a here-document may hold anything
    for _ in range(_DEEPEST_GROUP):  # a subshell that fails does stop the shell
        code = _INNERMOST_GROUP.sub(lambda group: "x" * len(group[0]), code)
    for statement, following in pairwise(_STATEMENT.finditer(code)):
        text = statement[0]
        is_meant = "||" in text or _CONDITION.match(text) or _JUMP.search(text)
        if "&&" in text and not is_meant and not _END_OF_BLOCK.match(following[0]):
            return command.count("\n", 0, statement.start()) + 1
    return None
