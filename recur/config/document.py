"""Builds a tree from the YAML parser's events, within the limits.

PyYAML's own loaders type scalars wrongly, let duplicate keys pass, drop tags and lose lines.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import yaml

from recur.config import syntax
from recur.config.limits import MAX_BYTES, MAX_DEPTH, MAX_SCHEDULES, MAX_VALUES, TOO_DEEP, TOO_MANY_SCHEDULES
from recur.config.report import Report
from recur.config.tree import ODD_SPACES, Entries, Items, Quoted

_TEXT_TAG = "tag:yaml.org,2002:str"
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e\u201d\u2019].*[\u2019\u201d\u201c]", re.DOTALL)
# Each mended line costs another pass over the file, so a large file gets few.
_MENDING_BYTES = 5_000_000
_MENDING_PASSES = 100


@dataclass(slots=True)
class Spent:
    """What the files read so far come to, with their aliases expanded."""

    characters: int = 0
    values: int = 0


def parse(data: bytes, path: str, report: Report, spent: Spent) -> tuple[Any, Spent]:
    """The file's tree, or None where its syntax is past mending; and what has been spent with it."""
    mended_line = 0
    for _ in range(min(_MENDING_PASSES, 1 + _MENDING_BYTES // (len(data) + 1))):
        builder = _Builder(path, report, replace(spent))
        try:
            return builder.build(data), builder.spent
        except yaml.YAMLError as error:
            fault = syntax.explain(error, data, builder.last_quoted)
        report.misread((path, fault.line), fault.cause, fault.fix)
        if fault.mended is None or fault.line <= mended_line:  # quoting did not help
            break
        data, mended_line = fault.mended, fault.line
    return None, spent


class _Anchored(NamedTuple):
    node: Any
    characters: int
    values: int
    height: int


class _Builder:
    def __init__(self, path: str, report: Report, spent: Spent) -> None:
        self.path = path
        self.report = report
        self.spent = spent
        self.anchors: dict[str, _Anchored] = {}
        self.deepest = 0
        self.last_quoted = range(0)

    def build(self, data: bytes) -> Any:
        self.next_event: Any = yaml.CBaseLoader(data).get_event
        documents = []
        for event in iter(self.next_event, None):
            if isinstance(event, yaml.NodeEvent) and (node := self.node(event, 0)) != "":
                documents.append(node)
                if len(documents) > 1:
                    self.misread(event, "a second YAML document starts here", "remove the --- line above it")
                    break
        return documents[0] if documents else ""

    def node(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.anchor is None:
            return self.content(event, depth)
        before, outer_deepest, self.deepest = replace(self.spent), self.deepest, depth
        node = self.content(event, depth)
        self.anchors[event.anchor] = _Anchored(
            node,
            self.spent.characters - before.characters,
            self.spent.values - before.values,
            self.deepest - depth,
        )
        self.deepest = max(self.deepest, outer_deepest)
        return node

    def content(self, event: Any, depth: int) -> Any:
        if event.tag not in (None, _TEXT_TAG):
            self.misread(event, "YAML takes a leading ! for a tag, and drops it", syntax.QUOTE_IT)
        if type(event) is yaml.ScalarEvent:
            return self.scalar(event)
        self.reach(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self.mapping(depth + 1)
        return self.sequence(depth + 1)

    def scalar(self, event: Any) -> str:
        text: str = event.value
        self.spent.characters += len(text)
        if event.style or event.tag:
            if event.style in ("'", '"'):
                self.last_quoted = range(event.start_mark.line, event.end_mark.line + 1)
            return Quoted(text)
        if text.isascii():
            return text
        if syntax.ODD_SPACING.search(text):
            self.misread(event, *syntax.ODD_SPACE)
        elif _CURLY_QUOTED.fullmatch(text):
            self.misread(event, *syntax.CURLY_QUOTES)
        return text.strip(ODD_SPACES + " ")

    def sequence(self, depth: int) -> Items:
        items = Items()
        items.lines = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> Entries:
        entries = Entries()
        entries.lines = {}
        lines = entries.lines
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.node(event, depth)
            value = self.value(self.next_event(), depth)
            if not isinstance(key, str):
                self.misread(event, "YAML takes this { or [ for the start of a key", syntax.QUOTE_IT)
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

    def value(self, event: Any, depth: int) -> Any:
        node = self.node(event, depth)
        self.spent.values += 1
        if self.spent.values > MAX_VALUES or self.spent.characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values" if self.spent.values > MAX_VALUES else f"{MAX_BYTES // 10**6} MB"
            raise self.report.stop(
                self.place(event),
                f"with its aliases expanded, the file is over the limit of {limit}",
                "share settings through `defaults` and `jobs`",
            )
        return node

    def alias(self, event: Any, depth: int) -> Any:
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            self.misread(
                event,
                "YAML takes a leading * for an alias, and no finished anchor above has this name",
                f"{syntax.QUOTE_IT}, or define the &anchor first",
            )
            return ""
        self.reach(event, depth + anchored.height)
        self.spent.characters += anchored.characters
        self.spent.values += anchored.values
        return anchored.node

    def reach(self, event: Any, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
        if depth > MAX_DEPTH:
            raise self.report.stop(self.place(event), *TOO_DEEP)

    def misread(self, event: Any, cause: str, fix: str) -> None:
        self.report.misread(self.place(event), cause, fix)

    def place(self, event: Any) -> tuple[str, int]:
        return self.path, event.start_mark.line + 1
