"""What importers share: writing YAML by hand, because no emitter keeps comments, and naming entries."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping

import yaml
from msgspec import Struct

from recur.config.keys import read_key
from recur.errors import Diagnostic
from recur.model.keys import KeyValues
from recur.model.timing import Timing
from recur.timing.checks import check

Written = dict[str, "str | bool | list[str] | Written"]
"""Keys as they are to be written in the file."""

_LONGEST_INLINE_LIST = 90  # characters

# Text that no YAML reader takes for anything but what it says: words, whole numbers, durations and sizes.
_PLAIN = re.compile(r"[A-Za-z/][ -~]*|-[A-Za-z-][\w=./-]*(?<!-)|0|-?[1-9][0-9]*|[1-9][0-9]*[a-df-zA-DF-Z]\w*")
_SPECIAL = re.compile(r"(?i): | #|[: ]$|^(?:y|n|yes|no|on|off|true|false|none|null)$")
# Words that lead up to the program, and programs that only decide whether it runs.
_LEADS = re.compile(
    r"then|else|do|exec|env|sudo|nice|ionice|nohup|flock|timeout|chronic|time|"
    r"(?:ba|da|z)?sh|python[0-9.]*|php[0-9.]*|perl|ruby|node|[0-9]+[smh]?|.*\.lock"
)
_GUARDS = re.compile(r"if|elif|fi|done|for|while|test|\[\[?|cd|command|sleep|source|\.|export|true|umask")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")


class Imported(Struct, frozen=True, kw_only=True):
    yaml: str
    schedules: int
    problems: list[Diagnostic]


def as_timing(keys: Mapping[str, str | list[str]]) -> Timing:
    """What the file's reader will make of these keys. Raises Invalid if it would refuse them."""
    return check(KeyValues({name: read_key(name, value) for name, value in keys.items()}).build(Timing))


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
        elif isinstance(value, bool):
            yield f"{indent}{key}: {str(value).lower()}"
        elif isinstance(value, list):
            inline = ", ".join(
                _quoted(word) if re.search(r"[][{},:?]", word) else scalar(word) for word in value
            )
            if len(inline) <= _LONGEST_INLINE_LIST:
                yield f"{indent}{key}: [{inline}]"
            else:
                yield f"{indent}{key}:"
                yield from (f"{indent}  - {scalar(word)}" for word in value)
        elif "\n" in value and value == value.strip() and value.replace("\n", "").isprintable():
            yield f"{indent}{key}: |-"
            yield from (f"{indent}  {line}" if line else "" for line in value.split("\n"))
        else:
            yield f"{indent}{scalar(key)}: {scalar(value)}"


def scalar(text: str) -> str:
    return text if text.isascii() and _PLAIN.fullmatch(text) and not _SPECIAL.search(text) else _quoted(text)


def _quoted(text: str) -> str:
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip("\n")


class Names:
    """Gives each entry a name of its own."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._taken)

    def claim(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem] + 1}"
        self._taken.add(name)
        return name


def name_of_command(command: str, prefix: str) -> str:
    """After the program that it runs."""
    name, prefix = _slug(_main_program(command[:2000])) or "job", _slug(prefix)
    return name if not prefix or f"{name}-".startswith(f"{prefix}-") else f"{prefix}-{name}"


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
