"""Readers of single values, shared by the file and the flags. Each returns the canonical form."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, get_args

from recur.config.limits import MAX_BYTES, MAX_ITEMS
from recur.config.tree import ODD_SPACES, Quoted
from recur.errors import Invalid, nearest
from recur.model.declared import Misfire, Overlap, Seconds
from recur.units import parse_duration, parse_size

Reader = Callable[[Any], Any]

LONGEST_NAME = 200
LARGEST_COUNT = 10**9
NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._:@-]*"
VARIABLE_PATTERN = "[A-Za-z_][A-Za-z0-9_]*"
CHOICES: dict[str, tuple[str, ...]] = {
    "misfire": get_args(Misfire),
    "overlap": get_args(Overlap),
    "overflow": ("halt", "drop-oldest"),
}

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


def is_none(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null", "~"))


def read_text(value: Any) -> str:
    """Exactly as written. No message repeats it, since it may be a secret."""
    if not isinstance(value, str):
        found = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else "no text"
        raise Invalid(
            f"expected one value, but found {found}", "give one, in quotes if it holds [, { or ': '"
        )
    if _UNSTORABLE.search(value):
        raise Invalid("the text holds a NUL or bytes that are not UTF-8", "remove them")
    return str(value)


def read_trimmed(value: Any) -> str:
    if text := read_text(value).strip():
        return text
    raise Invalid("the value is missing", "give one, or remove the key")


def read_words(value: Any) -> str:
    """With any run of spaces, non-breaking ones too, as one space."""
    return " ".join(read_trimmed(value).split())


def listed(value: Any) -> list[Any]:
    """A key that takes a list takes one item too."""
    if not isinstance(value, list):
        return [value]
    if len(value) > MAX_ITEMS:
        raise Invalid(f"the list is longer than the limit of {MAX_ITEMS:,} items", "shorten it")
    return value


def read_name(text: Any) -> str:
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


def read_duration(value: Any) -> Seconds:
    return parse_duration(read_words(value))


def read_period(value: Any) -> Seconds:
    if read_words(value) != "0" and (seconds := read_duration(value)):
        return seconds
    raise Invalid(f"{value!r} is no time at all", "give 1s or more")


def read_count(value: Any, least: int = 1) -> int:
    text = read_words(value)
    if not re.fullmatch("[0-9]{1,10}", text) or not least <= int(text) <= LARGEST_COUNT:
        raise Invalid(
            f"{text!r} is not a whole number from {least} to {LARGEST_COUNT:,}",
            f"give one in that range, such as {least + 1}",
        )
    return int(text)


def read_backoff(value: Any) -> float:
    text = read_words(value)
    if not _FLOAT.fullmatch(text) or not 1 <= float(text) <= 100:
        raise Invalid(f"{text!r} is not a number from 1 to 100", "2 doubles each delay; 1 keeps it the same")
    return float(text)


def read_log_limit(value: Any) -> int:
    size = parse_size(read_words(value))
    if size > MAX_BYTES:
        raise Invalid(f"{value!r} is over the limit of 64MB", "have the job write long output to a file")
    return size


def choice_reader(key: str) -> Reader:
    choices = CHOICES[key]

    def read_choice(value: Any) -> str:
        text = read_words(value)
        if (choice := re.sub("[_ ]", "-", text.lower())) in choices:
            return choice
        meant = nearest(text, choices)
        raise Invalid(
            f"{text!r} is not one of {', '.join(choices)}",
            f"did you mean {meant}?" if meant else "pick one",
        )

    return read_choice


def read_command(value: Any) -> str | list[str]:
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
    elif (words := [read_text(word) for word in value]) and words[0].strip():
        return words
    raise Invalid("the command is empty", "give one, or remove the key")


_split_words = lru_cache(maxsize=16)(shlex.split)  # it is slow, and a file has few shells


def read_shell(value: Any) -> list[str]:
    words = read_command(value)
    if isinstance(words, str):
        try:
            words = list(_split_words(words))
        except ValueError as error:
            raise Invalid(f"can't split {value!r} into words: {error}", "close the quote") from None
    if not words[0] or words[-1] == "-c":
        raise Invalid("expected the words that come before -c", "write it like /bin/sh -e; recur adds -c")
    return words


def read_module(value: Any) -> str:
    module = read_trimmed(value)
    if not _is_dotted(module):
        raise Invalid(f"{module!r} is not a module's name", "write it as you would import it: app.tasks")
    return module


def read_call(value: Any) -> str:
    text = read_trimmed(value)
    module, _, function = text.partition(":")
    if not _is_dotted(module) or not _is_dotted(function) or module.endswith(".py"):
        raise Invalid(
            f"{text!r} is not module:function", "write it like app.tasks:cleanup, with no .py or ()"
        )
    return text


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def read_variable(name: Any) -> str:
    if _VARIABLE.fullmatch(text := read_text(name)):
        return text
    # In NAME=value and NAME:value, what follows the name is the secret.
    start = re.split(r"[=:\s]", text, maxsplit=1)[0]
    raise Invalid(
        f"{start + '…' if start != text else text!r} can't be a variable's name",
        "use letters, digits and _, with no digit first; in a file, write NAME: value",
    )


def read_env(variables: Mapping[str, Any]) -> dict[str, str]:
    return {read_variable(name): read_text(value) for name, value in variables.items()}


def read_arg(text: str) -> Any:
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


def read_call_args(value: Any) -> list[Any] | dict[str, Any]:
    typed = _typed(value)
    return typed if isinstance(typed, list | dict) else [typed]


def _typed(value: Any) -> Any:
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {read_text(key): _typed(item) for key, item in value.items()}
    if isinstance(value, Quoted):
        return read_text(value)
    return read_arg(value) if value else None


def read_command_args(value: Any) -> list[str]:
    if isinstance(value, dict):
        raise Invalid("a command takes a list of arguments, not a mapping", "write args: [first, second]")
    return [read_text(item) for item in (value if isinstance(value, list) else [value])]


MISFIRE_READERS: dict[str, Reader] = {
    "misfire": choice_reader("misfire"),
    "grace": read_duration,
    "max_age": read_period,
    "max_backlog": read_count,
    "overflow": choice_reader("overflow"),
}
