"""What importers share: writing YAML by hand, because no emitter keeps comments, and naming entries."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping

import yaml

Written = dict[str, "str | list[str] | Written"]
"""Keys as they are to be written in the file."""

_PLAIN = re.compile(r"[A-Za-z/][ -~]*")
_SPECIAL = re.compile(r"(?i): | #|[: ]$|^(?:y|n|yes|no|on|off|true|false|none|null)$")
# Words that lead up to the program, and programs that only decide whether it runs.
_LEADS = re.compile(
    r"then|else|do|exec|env|sudo|nice|ionice|nohup|flock|timeout|chronic|time|"
    r"(?:ba|da|z)?sh|python[0-9.]*|php[0-9.]*|perl|ruby|node|[0-9]+[smh]?|.*\.lock"
)
_GUARDS = re.compile(r"if|elif|fi|done|for|while|test|\[\[?|cd|command|sleep|source|\.|export|true|umask")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")


def comment(text: str) -> str:
    """Nothing in the text can end the comment, or break a parser."""
    return "".join(
        character if character.isprintable() or character == "\t" else "\ufffd" for character in text
    ).rstrip()


def block(keys: Written, indent: str) -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, Mapping):
            yield f"{indent}{scalar(key)}:"
            yield from block(value, indent + "  ")
        elif isinstance(value, list):
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {scalar(word)}" for word in value)
        elif "\n" in value and value.replace("\n", "").isprintable():
            yield f"{indent}{key}: |-"
            yield from (f"{indent}  {line}" if line else "" for line in value.split("\n"))
        else:
            yield f"{indent}{scalar(key)}: {scalar(value)}"


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _SPECIAL.search(text):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip("\n")


class Names:
    """Names entries after the programs that they run."""

    def __init__(self, prefix: str) -> None:
        self._prefix = _slug(prefix)
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def for_command(self, command: str) -> str:
        stem = _slug(_main_program(command[:2000])) or "job"
        if self._prefix not in stem:
            stem = f"{self._prefix}-{stem}"
        name = stem
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem] + 1}"
        self._taken.add(name)
        return name


def _main_program(command: str) -> str:
    """The first program that does any work, with its first argument if that is a word or a file."""
    command = re.sub(r"\$\([^()]*\)|'[^']*'|[0-9]?>>?&? ?\S+", "", command)
    for step in re.split(r"[;&|(){}]", command):
        words = [os.path.basename(word.strip('"')) for word in step.split() if not re.search("^-|[=:]", word)]
        while words and _LEADS.fullmatch(words[0]):
            del words[0]
        if words and not _GUARDS.fullmatch(words[0]) and _WORD.fullmatch(words[0]):
            program = re.sub(r"\.(?:sh|py|pl|php|rb|js)$", "", words[0])
            argument = words[1] if len(words) > 1 and re.fullmatch("[a-z][a-z_.-]{1,15}", words[1]) else ""
            return f"{program}-{argument}"
    return ""


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).lstrip("-0123456789")[:60].rstrip("-")
