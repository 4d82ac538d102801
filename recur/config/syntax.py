"""Says what a YAML syntax error means to the person who wrote the line.

Any line may hold a secret, so only a timing is ever repeated back.
"""

import re
from typing import Any, NamedTuple

import yaml
from yaml.reader import Reader, ReaderError

from recur.config.limits import TOO_DEEP
from recur.config.tree import ODD_SPACES

QUOTE_IT = "put the whole value in single quotes"
ODD_SPACING = re.compile(rf"^(?:-|[\w.-]+:)?[{ODD_SPACES}]")  # where YAML needs a plain space
ODD_SPACE = (
    "this line is spaced with a non-breaking or invisible space, which YAML takes for text",
    "type its spaces again; they often come from a web page or a word processor",
)
CURLY_QUOTES = ("YAML takes curly quotes for text, not for quotes", "use straight ones: ' or \"")

_BLOCK_VALUE = re.compile(r" *(?:- +)*(?:([\w.@-]+(?::[\w.@-]+)*) *:[ \t]+|- +)(\S.*)")
_FLOW_VALUE = re.compile(r"[{,] *(\w+): +([*@:][^{}]{0,200}?) *(?=, *\w+: |})")
_TIMING = re.compile(r"[*@:][\w*/,:#? -]{0,200}")


class Fault(NamedTuple):
    line: int
    cause: str
    fix: str
    mended: bytes | None = None  # the file with this value quoted, in which to look for further errors


def explain(error: Any, data: bytes, last_quoted: range) -> Fault:
    """`error` is what the parser raised on `data`. `last_quoted` spans the last quoted value that it read."""
    if isinstance(error, ReaderError):
        return _unreadable(error, data)
    try:
        lines = Reader(data).buffer.removeprefix("\ufeff").removesuffix("\0").splitlines() or [""]
    except ReaderError as later_error:
        return _unreadable(later_error, data)

    if "nesting" in error.problem:  # the parser looks ahead, and may meet its own limit before ours
        return Fault(error.problem_mark.line + 1, *TOO_DEEP)
    unclosed = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
    mark = error.context_mark if unclosed else error.problem_mark
    index = min(mark.line, len(lines) - 1)
    text = lines[index]
    if len(last_quoted) > 1 and index in last_quoted:
        return Fault(last_quoted[0] + 1, f"the quote that opens here runs on to line {index + 1}", "close it")
    if text.startswith("```"):
        return Fault(index + 1, "this line is a Markdown fence, not YAML", "remove it, and its twin")
    if "\t" in text[: len(text) - len(text.lstrip())]:
        return Fault(index + 1, "this line is indented with a tab, which YAML forbids", "indent with spaces")
    for nearby in (index, max(index - 1, 0)):
        if ODD_SPACING.search(lines[nearby].lstrip(" ")):
            return Fault(nearby + 1, *ODD_SPACE)
    if re.search("(?:^|[ [{])[\u2018\u201c]", text):
        return Fault(index + 1, *CURLY_QUOTES)
    if error.context == "while scanning a quoted scalar":
        return Fault(index + 1, "the quote that opens here is never closed", "close it")
    if mark.line == index and (value := _value_to_quote(text, mark.column)):
        quoted = "'" + value[2].rstrip().replace("'", "''") + "'"
        lines[index] = text[: value.start(2)] + quoted + text[value.end(2) :]
        return Fault(index + 1, *_why_quote(value[1], value[2], error), "\n".join(lines).encode())
    return _in_the_parsers_words(error, index + 1)


def _unreadable(error: ReaderError, data: bytes) -> Fault:
    return Fault(
        data.count(b"\n", 0, error.position) + 1,
        f"this is not UTF-8 text, or it holds a control character ({error.reason})",
        "save the file as UTF-8",
    )


def _value_to_quote(text: str, column: int) -> re.Match[str] | None:
    for value in _FLOW_VALUE.finditer(text):
        if value.start(2) <= column <= value.end(2):
            return value
    block = _BLOCK_VALUE.match(text)
    if block and block.start(2) <= column and not re.match(r"\{ *\w+: |\[.*\] *$", block[2]):
        return block
    return None


def _why_quote(key: str | None, value: str, error: Any) -> tuple[str, str]:
    timing = value.partition(" #")[0].strip()
    if key in ("cron", "at") and _TIMING.fullmatch(timing):
        return (
            f"YAML can't read a value that starts with {value[0]} unless it is quoted",
            f'write {key}: "{timing}"',
        )
    if "escape" in error.problem:
        return "in double quotes, YAML takes a backslash for an escape", "use single quotes"
    if "mapping values" in error.problem:
        return "YAML takes the ': ' in this value for a mapping", QUOTE_IT
    if value[0] in "'\"":
        return "the value goes on after its closing quote", f"{QUOTE_IT}, doubling any inside it"
    return "the value starts with a sign that means something to YAML", QUOTE_IT


def _in_the_parsers_words(error: yaml.MarkedYAMLError, line: int) -> Fault:
    context = error.context or ""
    cause = f"not valid YAML: {error.problem}"
    if "flow" in context and error.context_mark:
        return Fault(
            error.context_mark.line + 1,
            cause,
            "close each [ and {, and between them quote any value that holds , [ ] { } or starts with a sign",
        )
    return Fault(
        line, cause, "check that this line and the one above read `key: value`, and their indentation"
    )
