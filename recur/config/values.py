"""Readers of single values, shared by the file, the flags and the API. Each returns the canonical form."""

import math
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from recur.config.nodes import MAX_BYTES, MAX_ITEMS, ODD_SPACES, Entries, Quoted, Step, fold_key
from recur.errors import Invalid, nearest
from recur.model.job import Arguments, Command
from recur.model.timing import Seconds
from recur.units import parse_duration, parse_size

Value = TypeVar("Value")

LONGEST_NAME = 200
LARGEST_COUNT = 10**9
NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._:@-]*"
VARIABLE_PATTERN = "[A-Za-z_][A-Za-z0-9_]*"
_MOST_COMPARED = 500
_LEAST_MEMORY_BYTES, _MOST_MEMORY_BYTES = 10**6, 10**15
_MOST_PROCESSES = 4_194_304  # Linux has no more pids

_NAME = re.compile(NAME_PATTERN)
_VARIABLE = re.compile(VARIABLE_PATTERN)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_WORDS = {
    spelling: value
    for word, value in (("null", None), ("~", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]+|(0o[0-7]+|0x[0-9a-fA-F]+)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


class InvalidParts(Invalid):
    """Parts of a list or a mapping are wrong, each at its own line. Its own message is the first one's."""

    def __init__(self, parts: Mapping[Step, Invalid]) -> None:
        first = next(iter(parts.values()))
        super().__init__(first.cause, first.fix, code=first.code)
        self.parts = parts


def read_parts(read: Callable[[Step, object], Value], parts: Iterable[tuple[Step, object]]) -> list[Value]:
    """Reads every part, so that one error hides no other."""
    values: list[Value] = []
    errors: dict[Step, Invalid] = {}
    for step, part in parts:
        try:
            values.append(read(step, part))
        except Invalid as error:
            errors[step] = error
    if errors:
        raise InvalidParts(errors)
    return values


def unknown(kind: str, name: str, known: Collection[str], otherwise: str) -> Invalid:
    if len(known) > _MOST_COMPARED:  # comparing is slow, and there may be many errors
        known = list(islice((other for other in known if other.startswith(name[:3])), _MOST_COMPARED))
    meant = nearest(name, known)
    return Invalid(f"unknown {kind} {name!r}", f"did you mean {meant}?" if meant else otherwise)


def is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null", "~"))


def read_text(value: object) -> str:
    """Exactly as written. No message repeats it, since it may be a secret."""
    if not isinstance(value, str):
        kind = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else "no text"
        raise Invalid(f"expected one value, but found {kind}", "give one, in quotes if it holds [, { or ': '")
    if _UNSTORABLE.search(value):
        raise Invalid("the text holds a NUL or bytes that are not UTF-8", "remove them")
    return str(value)


def read_trimmed(value: object) -> str:
    if text := read_text(value).strip():
        return text
    raise Invalid("the value is missing", "give one, or remove the key")


def read_words(value: object) -> str:
    """With any run of spaces, non-breaking ones too, as one space."""
    return " ".join(read_trimmed(value).split())


def listed(value: object) -> Sequence[object]:
    """A key that takes a list takes one item too."""
    if not isinstance(value, list):
        return [value]
    if len(value) > MAX_ITEMS:
        raise Invalid(f"the list is longer than the limit of {MAX_ITEMS:,} items", "shorten it")
    return value


def read_list(read_item: Callable[[object], Value], value: object) -> tuple[Value, ...]:
    return tuple(read_parts(lambda _, item: read_item(item), enumerate(listed(value))))


def read_comma_list(value: object) -> list[str]:
    """`sat, sun` means what `[sat, sun]` does."""
    return [word for part in read_words(value).split(",") if (word := part.strip())]


def read_mapping(value: object) -> Entries:
    """A key with nothing under it is an empty mapping."""
    if isinstance(value, Entries):
        return value
    if value and not is_none(value):
        raise Invalid(
            f"expected `key: value` lines, but found {'a list' if isinstance(value, list) else 'text'}",
            "indent them below it, with a space after each colon and no dash in front",
        )
    return Entries()


def fold_keys(entries: Entries) -> Mapping[str, object]:
    spellings: dict[str, str] = {}
    for key in entries:
        earlier = spellings.setdefault(fold_key(key), key)
        if earlier != key:
            lines = f"lines {entries.lines[earlier]} and {entries.lines[key]}"
            raise Invalid(f"{earlier!r} and {key!r} are the same key, on {lines}", "remove one")
    return {folded: entries[key] for folded, key in spellings.items()}


def read_name(text: object) -> str:
    name = read_text(text).strip()
    if len(name) > LONGEST_NAME:
        raise Invalid(f"the name {name[:30]!r}… is over the limit of {LONGEST_NAME} characters", "shorten it")
    if name.isdigit() and name.isascii():
        raise Invalid(f"the name {name!r} is all digits, like a run id", f"add a word, as in job-{name}")
    if not _NAME.fullmatch(name):
        raise Invalid(
            f"{name!r} can't be a name",
            "use A-Z, a-z, digits and . _ - : @, starting with a letter or a digit",
        )
    return name


def read_boolean(value: object) -> bool:
    text = read_words(value)
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise Invalid(f"{text!r} is neither true nor false", "write true or false")
    return text.lower() in ("true", "yes", "on")


def read_duration(value: object) -> Seconds:
    text = read_words(value)
    return 0 if text == "0" else parse_duration(text)


def read_period(value: object) -> Seconds:
    if seconds := read_duration(value):
        return seconds
    raise Invalid(f"{value!r} is too short", "give 1s or more")


def read_count(value: object, least: int = 1, most: int = LARGEST_COUNT) -> int:
    text = read_words(value)
    if not re.fullmatch("[0-9]{1,10}", text) or not least <= int(text) <= most:
        raise Invalid(
            f"{text!r} is not a whole number from {least} to {most:,}",
            f"give one in that range, such as {least + 1}",
        )
    return int(text)


def read_backoff(value: object) -> float:
    text = read_words(value)
    if not _FLOAT.fullmatch(text) or not 1 <= float(text) <= 100:
        raise Invalid(f"{text!r} is not a number from 1 to 100", "2 doubles each delay; 1 keeps it the same")
    return float(text)


def read_size(value: object) -> int:
    size = parse_size(read_words(value))
    if size > MAX_BYTES:
        raise Invalid(f"{value!r} is over the limit of 64MB", "have the job write long output to a file")
    return size


def read_memory(value: object) -> int:
    size = parse_size(read_words(value))
    if not _LEAST_MEMORY_BYTES <= size <= _MOST_MEMORY_BYTES:
        raise Invalid(f"{value!r} is not a size from 1MB to 1000TB", "write it like 500MB or 2GB")
    return size


def read_cores(value: object) -> float:
    text = read_words(value)
    if not _FLOAT.fullmatch(text) or not 0.01 <= float(text) <= 10_000:
        raise Invalid(f"{text!r} is not a number of cores from 0.01 to 10,000", "0.5 is half of one core")
    return float(text)


def read_processes(value: object) -> int:
    return read_count(value, most=_MOST_PROCESSES)


def read_nice(value: object) -> int:
    text = read_words(value)
    if not re.fullmatch("[-+]?[0-9]{1,2}", text) or not -20 <= int(text) <= 19:
        raise Invalid(f"{text!r} is not a whole number from -20 to 19", "19 yields the most to other work")
    return int(text)


def read_umask(value: object) -> str:
    """Three octal digits. Two are refused, since a tool that reads YAML 1.1 rewrites 027 as 23."""
    text = read_words(value)
    if not re.fullmatch("0?[0-7]{3}|0o[0-7]{1,3}", text):
        raise Invalid(f"{text!r} is not three octal digits", "write it like 022, 027 or 077")
    return f"{int(text, 8):03o}"


def read_account(value: object) -> str:
    text = read_trimmed(value)
    names = [name.strip() for name in text.split(":")]
    if len(names) > 2 or not all(names):
        raise Invalid(f"{text!r} is not a user, or user:group", "write it like backup or backup:adm")
    return ":".join(names)


def read_choice(choices: type[StrEnum], value: object) -> StrEnum:
    text = read_words(value)
    try:
        return choices(re.sub("[_ ]", "-", text.lower()))
    except ValueError:
        meant = nearest(text, choices)
        fix = f"did you mean {meant}?" if meant else "pick one"
        raise Invalid(f"{text!r} is not one of {', '.join(choices)}", fix) from None


def read_command(value: object) -> Command:
    if isinstance(value, dict):
        raise Invalid("YAML took the command for a mapping", "put the whole command in single quotes")
    if not isinstance(value, list):
        # A space at the end may be escaped with a backslash; a block's last line break never matters.
        command = read_text(value).lstrip().rstrip("\n")
        if not isinstance(value, Quoted) and not command.isascii() and re.search(f"[{ODD_SPACES}]", command):
            raise Invalid(
                "it holds a non-breaking or invisible space, at which a shell does not split words",
                "type its spaces again; to keep that one, put the whole command in quotes",
            )
        if command:
            return command if command.rstrip().endswith("\\") else command.rstrip()
    elif (words := tuple(map(read_text, value))) and words[0].strip():
        return words
    raise Invalid("the command is empty", "give one, or remove the key")


_split_words = lru_cache(maxsize=16)(shlex.split)  # it is slow, and a file has few shells


def read_shell(value: object) -> tuple[str, ...]:
    words = read_command(value)
    if isinstance(words, str):
        try:
            words = tuple(_split_words(words))
        except ValueError as error:
            raise Invalid(f"can't split {value!r} into words: {error}", "close the quote") from None
    if not words[0] or words[-1] == "-c":
        raise Invalid("expected the words that come before -c", "write it like /bin/sh -e; recur adds -c")
    return words


def read_module(value: object) -> str:
    module = read_trimmed(value)
    if not _is_dotted(module):
        raise Invalid(f"{module!r} is not a module's name", "write it as you would import it: app.tasks")
    return module


def read_function(value: object) -> str:
    text = read_trimmed(value)
    module, _, function = map(str.strip, text.partition(":"))
    if not _is_dotted(module) or not _is_dotted(function) or module.endswith(".py"):
        raise Invalid(
            f"{text!r} is not module:function", "write it like app.tasks:cleanup, with no .py or ()"
        )
    return f"{module}:{function}"


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def read_variable(name: object) -> str:
    if _VARIABLE.fullmatch(text := read_text(name)):
        return text
    # In NAME=value and NAME:value, what follows the name is the secret.
    start = re.split(r"[=:\s]", text, maxsplit=1)[0]
    raise Invalid(
        f"{start + '…' if start != text else text!r} can't be a variable's name",
        "use letters, digits and _, with no digit first; in a file, write NAME: value",
    )


def read_env(variables: Mapping[str, object]) -> dict[str, str]:
    return dict(read_parts(lambda name, text: (read_variable(name), read_text(text)), variables.items()))


def read_env_mapping(value: object) -> dict[str, str]:
    variables = read_mapping(value)
    # In {KEY: ab,cd}, `cd` becomes a variable with no value. It is half a secret, so it is not named.
    for name, text in variables.items():
        if text == "" and not isinstance(text, Quoted):
            raise Invalid(
                f"a variable on line {variables.lines[name]} has no value",
                'write NAME: value, in quotes if it holds a comma or starts with # or &; "" is empty',
            )
    return read_env(variables)


def read_arg(text: str) -> object:
    """What YAML 1.2 makes of this text when it has no quotes."""
    text = read_text(text)
    if text in _WORDS:
        return _WORDS[text]
    if integer := _INTEGER.fullmatch(text):
        if len(text) <= 1000:
            return int(text, 0 if integer[1] else 10)
    elif _FLOAT.fullmatch(text):
        if math.isfinite(number := float(text)):
            return number
    elif not _NOT_FINITE.fullmatch(text):
        return text
    raise Invalid(f"{text[:30]!r} is a number that can't be stored", "quote it, to pass it as text")


def read_call_args(value: object) -> Arguments:
    typed = _typed(value)
    return typed if isinstance(typed, list | dict) else [typed]


def _typed(value: object) -> object:
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {read_text(key): _typed(item) for key, item in value.items()}
    if isinstance(value, Quoted):
        return read_text(value)
    return read_arg(read_text(value)) if value else None


def read_command_args(value: object) -> Arguments:
    if isinstance(value, dict):
        raise Invalid("a command takes a list of arguments, not a mapping", "write args: [first, second]")
    return [read_text(item) for item in (value if isinstance(value, list) else [value])]
