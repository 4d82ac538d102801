"""Builds nodes from the YAML parser's events, within the limits, and explains syntax errors.

PyYAML's own loaders type scalars wrongly, let duplicate keys pass, drop tags and lose lines.
Any line may hold a secret, so a message repeats no value but a timing.
"""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import yaml
from msgspec import Struct
from yaml.reader import Reader, ReaderError

from recur.config.entries import Place, Report
from recur.config.nodes import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_SCHEDULES,
    MAX_VALUES,
    ODD_SPACES,
    TOO_DEEP,
    TOO_MANY_SCHEDULES,
    Entries,
    Items,
    Node,
    Quoted,
)

Event = Any
"""One of PyYAML's events, whose stubs leave their fields untyped."""

_TEXT_TAG = "tag:yaml.org,2002:str"
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e\u201d\u2019].*[\u2019\u201d\u201c]", re.DOTALL)

_QUOTE_IT = "put the whole value in single quotes"
_ODD_SPACING = re.compile(rf"^(?:-|[\w.-]+:)?[{ODD_SPACES}]")  # where YAML needs a plain space
_ODD_SPACE = (
    "this line is spaced with a non-breaking or invisible space, which YAML takes for text",
    "type its spaces again; they often come from a web page or a word processor",
)
_CURLY_QUOTES = ("YAML takes curly quotes for text, not for quotes", "use straight ones: ' or \"")

_BLOCK_VALUE = re.compile(r" *(?:- +)*(?:([\w.@-]+(?::[\w.@-]+)*) *:[ \t]+|- +)(\S.*)")
_FLOW_VALUE = re.compile(r"[{,] *(\w+): +([*@:][^{}]{0,200}?) *(?=, *\w+: |})")
_TIMING = re.compile(r"[*@:][\w*/,:#? -]{0,200}")


@dataclass(slots=True)
class Size:
    """What the files read so far come to, with their aliases expanded."""

    characters: int = 0
    values: int = 0


def parse(data: bytes, path: str, report: Report, size: Size) -> Node | None:
    """The file's content, or None after a syntax error. Adds the file to `size`."""
    builder = _Builder(data, path, report, size)
    try:
        return builder.build()
    except ReaderError as error:
        fault = _unreadable(error, data)
    except yaml.MarkedYAMLError as error:
        fault = _explain(error, data, builder.last_quoted)
    report.misread((path, fault.line), fault.cause, fault.fix)
    return None


class _Anchored(Struct, frozen=True, kw_only=True):
    node: Node
    characters: int
    values: int
    height: int


class _Builder:
    def __init__(self, data: bytes, path: str, report: Report, size: Size) -> None:
        self.data = data
        self.path = path
        self.report = report
        self.size = size
        self.anchors: dict[str, _Anchored] = {}
        self.deepest = 0
        self.last_quoted = range(0)

    def build(self) -> Node:
        self.next_event: Callable[[], Event] = yaml.CBaseLoader(self.data).get_event
        documents = []
        for event in iter(self.next_event, None):
            if isinstance(event, yaml.NodeEvent) and (node := self.node(event, 0)) != "":
                documents.append(node)
                if len(documents) > 1:
                    self.misread(event, "a second YAML document starts here", "remove the --- line above it")
                    break
        return documents[0] if documents else ""

    def node(self, event: Event, depth: int) -> Node:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.anchor is None:
            is_plain = event.tag is None and type(event) is yaml.ScalarEvent
            return self.scalar(event) if is_plain else self.content(event, depth)
        before, outer_deepest, self.deepest = copy(self.size), self.deepest, depth
        node = self.content(event, depth)
        self.anchors[event.anchor] = _Anchored(
            node=node,
            characters=self.size.characters - before.characters,
            values=self.size.values - before.values,
            height=self.deepest - depth,
        )
        self.deepest = max(self.deepest, outer_deepest)
        return node

    def content(self, event: Event, depth: int) -> Node:
        if event.tag not in (None, _TEXT_TAG):
            self.misread(event, "YAML takes a leading ! for a tag, and drops it", _QUOTE_IT)
        if type(event) is yaml.ScalarEvent:
            return self.scalar(event)
        self.reach(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self.mapping(depth + 1)
        return self.sequence(depth + 1)

    def scalar(self, event: Event) -> str:
        text: str = event.value
        self.size.characters += len(text)
        if event.style or event.tag:
            if event.style in ("'", '"'):
                self.last_quoted = range(event.start_mark.line, event.end_mark.line + 1)
            return Quoted(text)
        if text.isascii():
            return text
        if _ODD_SPACING.search(text):
            self.misread(event, *_ODD_SPACE)
        elif _CURLY_QUOTED.fullmatch(text):
            self.misread(event, *_CURLY_QUOTES)
        return text.strip(ODD_SPACES + " ")

    def sequence(self, depth: int) -> Items:
        items = Items()
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> Entries:
        entries = Entries()
        lines = entries.lines
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.node(event, depth)
            key = str(key) if isinstance(key, Quoted) else key  # quotes mean something only around a value
            value = self.value(self.next_event(), depth)
            if not isinstance(key, str):
                self.misread(event, "YAML takes this { or [ for the start of a key", _QUOTE_IT)
            elif key in entries:
                self.report.error(
                    self.place(event),
                    f"{key!r} appears twice: here and on line {lines[key]}",
                    "rename or remove one",
                )
            else:
                entries[key] = value
                lines[key] = event.start_mark.line + 1
                if len(entries) > MAX_SCHEDULES:
                    raise self.report.stop(self.place(event), *TOO_MANY_SCHEDULES)
        if "<<" in entries:
            self.merge(entries)
        return entries

    def merge(self, entries: Entries) -> None:
        """The mapping's own keys win, and then those of the earlier source."""
        merged, line = entries.pop("<<"), entries.lines.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Entries):
                self.report.misread((self.path, line), "<< merges only mappings", "write <<: *anchor")
                continue
            for key, value in source.items():
                if key not in entries:
                    entries[key] = value
                    entries.lines[key] = source.lines[key]

    def value(self, event: Event, depth: int) -> Node:
        node = self.node(event, depth)
        self.size.values += 1
        if self.size.values > MAX_VALUES or self.size.characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values" if self.size.values > MAX_VALUES else f"{MAX_BYTES // 10**6} MB"
            raise self.report.stop(
                self.place(event),
                f"with its aliases expanded, the file is over the limit of {limit}",
                "share settings through `defaults` and `jobs`",
            )
        return node

    def alias(self, event: Event, depth: int) -> Node:
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            self.misread(
                event,
                "YAML takes a leading * for an alias, and no finished anchor above has this name",
                f"{_QUOTE_IT}, or define the &anchor first",
            )
            return ""
        self.reach(event, depth + anchored.height)
        self.size.characters += anchored.characters
        self.size.values += anchored.values
        return anchored.node

    def reach(self, event: Event, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
        if depth > MAX_DEPTH:
            raise self.report.stop(self.place(event), *TOO_DEEP)

    def misread(self, event: Event, cause: str, fix: str) -> None:
        self.report.misread(self.place(event), cause, fix)

    def place(self, event: Event) -> Place:
        return self.path, event.start_mark.line + 1


class _Fault(Struct, frozen=True):
    line: int
    cause: str
    fix: str


def _explain(error: yaml.MarkedYAMLError, data: bytes, last_quoted: range) -> _Fault:
    """`error` is what the parser raised on `data`. `last_quoted` spans the last quoted value that it read."""
    try:
        lines = Reader(data).buffer.removeprefix("\ufeff").removesuffix("\0").splitlines() or [""]
    except ReaderError as later_error:
        return _unreadable(later_error, data)

    unclosed = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
    mark = error.context_mark if unclosed else error.problem_mark
    assert mark
    problem = error.problem or ""
    if "nesting" in problem:  # the parser looks ahead, and may meet its own limit before ours
        return _Fault(mark.line + 1, *TOO_DEEP)
    index = min(mark.line, len(lines) - 1)
    text = lines[index]
    if len(last_quoted) > 1 and index in last_quoted:
        return _Fault(
            last_quoted[0] + 1, f"the quote that opens here runs on to line {index + 1}", "close it"
        )
    if text.startswith("```"):
        return _Fault(index + 1, "this line is a Markdown fence, not YAML", "remove both fences")
    if "\t" in text[: len(text) - len(text.lstrip())]:
        return _Fault(index + 1, "this line is indented with a tab, which YAML forbids", "indent with spaces")
    for nearby in (index, max(index - 1, 0)):
        if _ODD_SPACING.search(lines[nearby].lstrip(" ")):
            return _Fault(nearby + 1, *_ODD_SPACE)
    if re.search("(?:^|[ [{])[\u2018\u201c]", text):
        return _Fault(index + 1, *_CURLY_QUOTES)
    if error.context == "while scanning a quoted scalar":
        return _Fault(index + 1, "the quote that opens here is never closed", "close it")
    if mark.line == index and (value := _value_to_quote(text, mark.column)):
        return _Fault(index + 1, *_why_quote(value[1], value[2], problem))
    return _parser_message(error, index + 1)


def _unreadable(error: ReaderError, data: bytes) -> _Fault:
    return _Fault(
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


def _why_quote(key: str | None, value: str, problem: str) -> tuple[str, str]:
    timing = value.partition(" #")[0].strip()
    if key in ("cron", "at") and _TIMING.fullmatch(timing):
        return (
            f"YAML can't read a value that starts with {value[0]} unless it is quoted",
            f'write {key}: "{timing}"',
        )
    if "escape" in problem:
        return "in double quotes, YAML takes a backslash for an escape", "use single quotes"
    if "mapping values" in problem:
        return "YAML takes the ': ' in this value for a mapping", _QUOTE_IT
    if value[0] in "'\"":
        return "the value goes on after its closing quote", f"{_QUOTE_IT}, doubling any inside it"
    return "the value starts with a character that is special in YAML", _QUOTE_IT


def _parser_message(error: yaml.MarkedYAMLError, line: int) -> _Fault:
    context = error.context or ""
    cause = f"not valid YAML: {error.problem}"
    if "flow" in context and error.context_mark:
        return _Fault(
            error.context_mark.line + 1,
            cause,
            "close each [ and {; inside them, quote a value that holds , [ ] { } or starts with a symbol",
        )
    return _Fault(
        line, cause, "check that this line and the one above read `key: value`, and their indentation"
    )
