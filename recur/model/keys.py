"""The table of keys.

A key is a field of `Timing` or `Job` that is annotated with `key(...)`. That one declaration gives the key
its place in the file's schema, the flags, the Python API, the display and the rules for merging edits.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, StrEnum, auto
from functools import cache
from typing import TypeVar, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from recur.structs import defaults_of

Record = TypeVar("Record", bound=Struct)


class Syntax(Enum):
    """How a key's value is written. Each has one reader and one display in `config`."""

    NAME = auto()
    NAMES = auto()
    CHOICE = auto()  # a member of the field's enum
    BOOLEAN = auto()
    COUNT = auto()  # 1 or more
    DURATION = auto()  # 0s or more
    PERIOD = auto()  # 1s or more
    SIZE = auto()
    PATH = auto()
    PATHS = auto()
    FUNCTION = auto()  # module:function

    CRON = auto()
    RRULE = auto()
    CADENCE = auto()
    TIMES = auto()
    DAYS = auto()
    MONTHS = auto()
    ZONE = auto()
    START = auto()
    END = auto()
    FIRST_RUN = auto()
    CALENDAR = auto()
    BLACKOUT = auto()

    COMMAND = auto()
    ARGUMENTS = auto()
    SHELL = auto()
    INTERPRETER = auto()
    MODULES = auto()
    ENV = auto()
    LABELS = auto()
    ACCOUNT = auto()  # a user, or user:group
    UMASK = auto()
    LIMITS = auto()
    STATUSES = auto()  # exit statuses
    RETRY = auto()
    HOOK = auto()
    CONDITION = auto()
    TARGETS = auto()
    PING = auto()


class Group(Enum):
    """What a key is about, which decides what an edit of it does."""

    # An edit of these moves the slots, so the next run is worked out again.
    KIND = auto()  # a timing has exactly one
    CADENCE = auto()  # these go with `every`
    PHASE = auto()
    # An edit of these leaves what was owed still owed.
    CALENDAR = auto()
    BOUND = auto()
    # An edit of this matters only until the first slot has come.
    FIRST_RUN = auto()
    # An edit of this has the runs that await their upstreams judged again.
    UPSTREAM = auto()

    MISFIRE = auto()  # job keys that a schedule may override; an edit has a halt judged again
    JOB = auto()  # the next attempt uses the new value


class Key(Struct, frozen=True, kw_only=True):
    name: str
    type: object  # of its value
    default: object
    syntax: Syntax
    group: Group
    doc: str
    in_defaults: bool  # it may be set under `defaults`
    unsettable: bool  # `none` gives it its default back
    aliases: tuple[str, ...]  # what other schedulers call it, to suggest ours


def choices_of(key: Key) -> type[StrEnum]:
    """Its syntax is CHOICE."""
    members = get_args(key.type) or (key.type,)
    return next(each for each in members if isinstance(each, type) and issubclass(each, StrEnum))


class Declaration(Struct, frozen=True):
    syntax: Syntax
    doc: str
    group: Group = Group.JOB
    in_defaults: bool | None = None  # job keys may be set under `defaults`; timing keys, only if they say so
    unsettable: bool = True
    aliases: tuple[str, ...] = ()


key = Declaration
"""Makes a key of the field that it annotates."""


@cache
def keys_of(record_type: type[Struct]) -> Mapping[str, Key]:
    """By name, in the order of declaration."""
    keys, defaults = {}, defaults_of(record_type)
    for name, annotation in record_type.__annotations__.items():
        match get_args(annotation):
            case value_type, Declaration() as declaration:
                declared = asdict(declaration)
                if declaration.in_defaults is None:
                    declared["in_defaults"] = declaration.group in (Group.JOB, Group.MISFIRE)
                keys[name] = Key(name=name, type=value_type, default=defaults[name], **declared)
    return keys


def names_in(keys: Mapping[str, Key], *groups: Group) -> tuple[str, ...]:
    return tuple(name for name, each in keys.items() if each.group in groups)


class KeyValues(Mapping[str, object]):
    """Some keys, to be laid over a timing or a job. Each value has its key's type; None unsets the key."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, object] | Iterable[tuple[str, object]] = ()) -> None:
        self._values = dict(values)

    @classmethod
    def of(cls, record: Struct) -> "KeyValues":
        """The keys of a timing or a job that differ from their defaults."""
        keys = keys_of(type(record)).items()
        return cls((name, value) for name, each in keys if (value := getattr(record, name)) != each.default)

    def laid_over(self, record: Record) -> Record:
        """Keys that the record's type lacks are ignored."""
        keys = keys_of(type(record))
        changes = {
            name: keys[name].default if value is None else value
            for name, value in self._values.items()
            if name in keys
        }
        return replace(record, **changes) if changes else record

    def build(self, record_type: type[Record]) -> Record:
        """A new timing or job. Keys that it lacks are ignored."""
        keys = keys_of(record_type)
        return record_type(
            **{name: value for name, value in self._values.items() if value is not None and name in keys}
        )

    def only(self, names: Iterable[str]) -> "KeyValues":
        wanted = set(names)
        return KeyValues((name, value) for name, value in self._values.items() if name in wanted)

    def without(self, names: Iterable[str]) -> "KeyValues":
        return self.only(self._values.keys() - set(names))

    def __or__(self, other: Mapping[str, object]) -> "KeyValues":
        return KeyValues({**self._values, **other})

    def __getitem__(self, name: str) -> object:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __eq__(self, other: object) -> bool:
        return self._values == (other._values if isinstance(other, KeyValues) else other)

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return f"KeyValues({self._values!r})"


NO_KEYS = KeyValues()
