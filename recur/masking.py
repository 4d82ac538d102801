"""Which values are secret, and hiding them in a text or a stream."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Self, TypeVar
from urllib.parse import quote, unquote

from msgspec import Struct

from recur.model.job import CommandTarget, Hook, Job
from recur.model.keys import Syntax
from recur.structs import replace

Value = TypeVar("Value")

FREE_TEXT = (Syntax.COMMAND, Syntax.ARGUMENTS, Syntax.HOOK, Syntax.CONDITION)
"""Of the keys that are shown as written, those that a secret may be written into."""

# Masking shorter values would spoil ordinary output, and show where the value occurs in it.
_SHORTEST_PASSWORD_CHARS = 4
_SHORTEST_VALUE_CHARS = 8
_SHORTEST_WORD_CHARS = 6
_SWITCHES = frozenset({"true", "false", "none", "null"})

_PASSWORD_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|_PWD|(^|_)(PASS|PW))\d*(_|$)", re.IGNORECASE
)
_KEY_NAME = re.compile(r"(^|_)((API|ACCESS|SECRET|PRIVATE)?KEY|CREDENTIALS?)\d*(_|$)", re.IGNORECASE)
_NAME_OF_A_DETAIL = re.compile(r"_(FILE|PATH|DIR|ID|NAME|TTL|LENGTH)$", re.IGNORECASE)  # as in KEY_FILE
_EVERYDAY_NAME = re.compile(
    r"HOME|USER|LOGNAME|PATH|PWD|SHELL|HOSTNAME|TMPDIR|TERM|MAILTO|MAILFROM|LANG|LANGUAGE|LC_\w+"
    r"|(CRON_)?TZ|RECUR_\w+"
)
_REFERENCE = re.compile(r"\$\{?(\w+)")
_ASSIGNMENT = re.compile(
    r"""\b([A-Z][A-Z0-9_]*|password)=('[^']*'|"[^"$`]*"|[^\s'"$`;&|()]+(?![^\s;&|)'"]))"""
)

_URL_USER = r"""://[^\s:/?#"<>]{0,128}+:"""
_URL_PASSWORD = r"""(?!\$\{|\$[A-Z_]+@)[^\s/?#"<>]{1,256}"""  # not a variable or a mask
_URL = re.compile(f"({_URL_USER})({_URL_PASSWORD})@".encode())
_UNFINISHED_URL = re.compile(rf"{_URL_USER}({_URL_PASSWORD})\Z".encode())
_URL_CONTEXT_BYTES = 400  # more than those patterns can span


class Secrets(Struct, frozen=True):
    names: Mapping[str, str]  # by value, the variable that it comes from

    def __repr__(self) -> str:
        return "Secrets(…)"

    @classmethod
    def of(cls, job: Job, environ: Mapping[str, str] = {}, from_files: Mapping[str, str] = {}) -> Self:
        """`environ` is the runner's environment, and `from_files` what the job's `env_file` holds."""
        names: dict[str, str] = {}
        in_targets = _variables_in_targets(job)
        for variables in (environ, from_files, job.env):
            for name, value in variables.items():
                shortest = in_targets.get(name, _SHORTEST_VALUE_CHARS if variables is from_files else None)
                for secret in _secrets_in(name, value, shortest):
                    names[secret] = name
        for command in _commands(job):
            names |= _assigned_secrets(command)
        return cls(names)

    def mask(self, text: str) -> str:
        """Each secret becomes ${NAME}, and the password of any other URL becomes ***."""
        data = text.encode(errors="backslashreplace")
        if b"://" not in data and not any(each in data for value in self.names for each in _spellings(value)):
            return text
        return MaskedStream(self).feed(data, is_last=True).decode(errors="replace")

    def mask_value(self, value: Value) -> Value:
        """A key's value, with every text in it masked."""
        masked: Any = value
        match value:
            case str() if type(value) is str:
                masked = self.mask(value)
            case list() | tuple():
                masked = type(value)(map(self.mask_value, value))
            case dict():
                masked = {name: self.mask_value(item) for name, item in value.items()}
            case Hook(command=command, args=args):
                masked = replace(value, command=self.mask_value(command), args=self.mask_value(args))
        return masked  # type: ignore[no-any-return]


# What is secret


def is_secret_name(name: str) -> bool:
    return _shortest_by_name(name) is not None


def _shortest_by_name(name: str) -> int | None:
    """The length from which a variable of this name is secret. SORT_KEY=name shows why keys need more."""
    if _NAME_OF_A_DETAIL.search(name):
        return None
    if _PASSWORD_NAME.search(name):
        return _SHORTEST_PASSWORD_CHARS
    return _SHORTEST_VALUE_CHARS if _KEY_NAME.search(name) else None


@lru_cache(4096)  # every start asks about the whole environment
def _secrets_in(name: str, value: str, shortest: int | None) -> tuple[str, ...]:
    """The value, if it is secret by its name or from `shortest` characters, and the passwords in it."""
    value = value.strip()
    passwords = [match[2].decode(errors="surrogateescape") for match in _URL.finditer(_encode(value))]
    passwords += [*map(unquote, passwords), *_assigned_secrets(value)]
    secrets = [password for password in passwords if len(password) >= _SHORTEST_PASSWORD_CHARS]
    return (*secrets, *_secret_parts(name, value, shortest))


def _secret_parts(name: str, value: str, shortest: int | None = None) -> list[str]:
    """Empty unless the value is secret. A key of several lines may be printed in part, or on one line."""
    lengths = filter(None, (_shortest_by_name(name), shortest))
    if not any(len(value) >= length for length in lengths) or value.lower() in _SWITCHES:
        return []
    lines = map(str.strip, value.splitlines())
    return [value, *(line for line in lines if len(line) >= _SHORTEST_VALUE_CHARS)]


def _assigned_secrets(text: str) -> dict[str, str]:
    """As in `PGPASSWORD=abcd pg_dump`, or a connection string's `password=abcd`."""
    assignments = _ASSIGNMENT.findall(text)
    return {secret: name for name, value in assignments for secret in _secret_parts(name, value.strip("'\""))}


def _variables_in_targets(job: Job) -> dict[str, int]:
    """Each with the length from which it is secret."""
    commands = [str(target.command) for target in job.notify if isinstance(target, CommandTarget)]
    in_commands = [
        name for name in _REFERENCE.findall(" ".join(commands)) if not _EVERYDAY_NAME.fullmatch(name)
    ]
    in_urls = _REFERENCE.findall(" ".join(job.urls))
    return dict.fromkeys(in_commands, _SHORTEST_VALUE_CHARS) | dict.fromkeys(
        in_urls, _SHORTEST_PASSWORD_CHARS
    )


def _commands(job: Job) -> Iterator[str]:
    for work in job.work.values():
        if work.command:
            yield from [work.command] if isinstance(work.command, str) else work.command


# Hiding it


def without_values(text: str, variables: Mapping[str, str]) -> str:
    """For text that leaves the machine: ${NAME} for each value that stands as a whole word.

    Secrets were masked as they were printed. The likes of PATH and SHELL tell nothing, and stay.
    """
    names = {
        value: name
        for name, value in variables.items()
        if len(value) >= _SHORTEST_WORD_CHARS and (is_secret_name(name) or not _EVERYDAY_NAME.fullmatch(name))
    }
    words = [
        rf"(?:(?<!\w)|(?!\w)){re.escape(value)}(?:(?<!\w)|(?!\w))"  # neither end is inside a word
        for value in sorted(names, key=len, reverse=True)
        if value in text
    ]
    pattern = "|".join([*words, r"\$\{\w+\}"])  # a mask is left whole
    return re.sub(pattern, lambda word: f"${{{names[word[0]]}}}" if word[0] in names else word[0], text)


class MaskedStream:
    """Masks alike however the bytes are split. It holds back only an end that may be a secret's start."""

    def __init__(self, secrets: Secrets) -> None:
        masks = {
            spelling: _encode(f"${{{name}}}")
            for value, name in secrets.names.items()
            for spelling in _spellings(value)
        }
        longest_first = sorted(masks, key=len, reverse=True)  # one secret may be a part of another
        self._filters: list[_ValueFilter | _UrlFilter] = [
            *(_ValueFilter(value, masks[value]) for value in longest_first),
            _UrlFilter(),
        ]

    def feed(self, data: bytes, *, is_last: bool = False) -> bytes:
        """Returns what can be shown now."""
        for each in self._filters:
            data = each.feed(data, is_last)
        return data


@lru_cache(4096)
def _spellings(value: str) -> tuple[bytes, ...]:
    """As it is, and as JSON, Python's repr, `set -x` and a URL quote it."""
    spellings = [
        value,
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        value.replace("'", r"'\''"),
        quote(_encode(value), safe=""),
    ]
    return tuple(dict.fromkeys(map(_encode, spellings)))


def _encode(value: str) -> bytes:
    """A variable may hold bytes that are not UTF-8."""
    return value.encode(errors="surrogateescape")


class _ValueFilter:
    def __init__(self, value: bytes, mask: bytes) -> None:
        self._value = value
        self._mask = mask
        self._held = b""

    def feed(self, data: bytes, is_last: bool) -> bytes:
        *parts, rest = (self._held + data).split(self._value)
        end = len(rest) if is_last else self._start_of_prefix(rest)
        self._held = rest[end:]
        return self._mask.join([*parts, rest[:end]])

    def _start_of_prefix(self, data: bytes) -> int:
        """Where the longest end of the data begins that the value starts with."""
        start = max(len(data) - len(self._value), 0)
        while (start := data.find(self._value[0], start)) >= 0:
            if self._value.startswith(data[start:]):
                return start
            start += 1
        return len(data)


class _UrlFilter:
    """Hides the password of any URL, known or not."""

    def __init__(self) -> None:
        self._shown = b""  # the end of what was passed on, where a URL may have begun
        self._held = b""

    def feed(self, data: bytes, is_last: bool) -> bytes:
        text, start = self._shown + self._held + data, len(self._shown)
        unfinished = None if is_last else _UNFINISHED_URL.search(text, max(len(text) - _URL_CONTEXT_BYTES, 0))
        end = max(unfinished.start(1), start) if unfinished else len(text)
        self._shown, self._held = text[max(end - _URL_CONTEXT_BYTES, 0) : end], text[end:]
        pieces = []
        for url in _URL.finditer(text, 0, end):
            if url.start(2) >= start:
                pieces += [text[start : url.start(2)], b"***"]
                start = url.end(2)
        return b"".join([*pieces, text[start:end]])
