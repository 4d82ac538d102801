"""Finds and reads systemd's unit files as systemd does: search path, drop-ins, templates and values."""

import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from recur.config.entries import Place
from recur.errors import Invalid
from recur.model.timing import Instant
from recur.units import DAY, HOUR, MINUTE, WEEK

MAX_FILE_BYTES = 1_000_000

# In order of precedence.
_SYSTEM_FOLDERS = (
    "etc/systemd/system.control",
    "run/systemd/system.control",
    "run/systemd/transient",
    "etc/systemd/system",
    "run/systemd/system",
    "run/systemd/generator",
    "usr/local/lib/systemd/system",
    "usr/lib/systemd/system",
    "lib/systemd/system",
)
_OWN_FOLDERS = (".config/systemd/user", ".local/share/systemd/user")
_USER_FOLDERS = ("/etc/systemd/user", "/usr/local/lib/systemd/user", "/usr/lib/systemd/user")
_LINK_FOLDERS = (".wants", ".requires")  # their suffixes

_SYSTEM_SPECIFIERS = {
    "u": "root",
    "U": "0",
    "g": "root",
    "G": "0",
    "h": "/root",
    "T": "/tmp",
    "V": "/var/tmp",
    "t": "/run",
    "S": "/var/lib",
    "C": "/var/cache",
    "L": "/var/log",
    "E": "/etc",
}
# An empty value clears every directive of its family.
_FAMILY = re.compile(r"Condition|Assert|On(?=Calendar$|\w+Sec$)")
_WORD = re.compile(r"""\s*((?:\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[^\s"'\\])++)""")
_QUOTING = re.compile(r"""\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'""")
_ESCAPE = re.compile(r"\\(?:[xuU0-7]|(.))")
_ESCAPED = dict(zip("abfnrtvs\\\"'", "\a\b\f\n\r\t\v \\\"'", strict=True))
_SECONDS_IN = {
    **dict.fromkeys(("us", "usec", "µs"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("", "s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), WEEK),
    **dict.fromkeys(("M", "month", "months"), 365.25 * DAY / 12),
    **dict.fromkeys(("y", "year", "years"), 365.25 * DAY),
}
_AMOUNT = r"([0-9]{1,12}+(?:\.[0-9]++)?+)\s*+([a-zA-Zµ]*+)\s*+"


class Unsupported(Exception):
    """Something in a unit that recur's keys can't say."""

    def __init__(self, place: Place, cause: str, fix: str = "") -> None:
        self.place = place
        self.cause = cause
        self.fix = fix


class Directive(Struct, frozen=True, kw_only=True):
    section: str
    name: str
    value: str
    place: Place


@contextmanager
def reading(directive: Directive) -> Iterator[None]:
    """Gives a value's error its line."""
    try:
        yield
    except Invalid as error:
        raise Unsupported(directive.place, f"{directive.name}=: {error.cause}", error.fix) from None


class SystemdUnit(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    directives: tuple[Directive, ...]  # those in force, drop-ins included
    specifiers: Mapping[str, str]

    def all(self, *names: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.name in names]

    def last(self, *names: str) -> Directive | None:
        return next(reversed(self.all(*names)), None)

    def value(self, name: str) -> str:
        directive = self.last(name)
        return directive.value if directive else ""

    def expand(self, text: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[1] not in self.specifiers:
                raise Invalid(f"only systemd knows the specifier {match[0]}")
            return self.specifiers[match[1]]

        return re.sub("%([A-Za-z0-9%])", replace, text)


class UnitFolders(Struct, frozen=True, kw_only=True):
    """Where one service manager looks for units."""

    folders: tuple[Path, ...]
    root: Path = Path("/")
    home: str | None = None  # for a user's manager
    is_installed: bool = True  # False for copies, which no manager sees

    @classmethod
    def of_system(cls, root: Path) -> "UnitFolders":
        return cls(folders=tuple(root / folder for folder in _SYSTEM_FOLDERS), root=root)

    @classmethod
    def of_user(cls, home: str) -> "UnitFolders":
        return cls(folders=tuple(Path(home, folder) for folder in _OWN_FOLDERS + _USER_FOLDERS), home=home)

    @classmethod
    def around(cls, folder: Path, home: str) -> "UnitFolders":
        """Those that `folder` is one of, even in a mounted image."""
        folder = Path(os.path.abspath(folder))
        if folder.suffix in _LINK_FOLDERS:
            folder = folder.parent
        for known in _SYSTEM_FOLDERS + _OWN_FOLDERS:
            if str(folder).endswith(f"/{known}"):
                top = str(folder).removesuffix(f"/{known}") or "/"
                return cls.of_user(top) if known in _OWN_FOLDERS else cls.of_system(Path(top))
        if str(folder) in _USER_FOLDERS:
            return cls.of_user(home)
        return cls(folders=(folder,), is_installed=False)

    def find(self, name: str) -> Path | None:
        paths = (folder / file for file in (name, _template(name)) for folder in self.folders)
        return next(filter(os.path.lexists, paths), None)

    def is_enabled(self, name: str) -> bool:
        wanted = (
            path for folder in self.folders for kind in _LINK_FOLDERS for path in folder.glob(f"*{kind}")
        )
        return any(os.path.lexists(folder / name) for folder in wanted)

    def last_triggered(self, name: str) -> Instant | None:
        """systemd keeps it only for a timer with Persistent=."""
        data = Path(self.home, ".local/share") if self.home else self.root / "var/lib"
        try:
            return (data / f"systemd/timers/stamp-{name}").stat().st_mtime
        except OSError:
            return None

    def load(self, name: str, asked_at: Place) -> SystemdUnit:
        if not (path := self.find(name)):
            fix = "" if self.is_installed else f"copy it to {self.folders[0]}"
            raise Unsupported(asked_at, f"there is no {name}", fix)
        if not (text := read_text_file(path)):
            raise Unsupported((str(path), 0), f"{name} is masked")
        written = list(_parse(path, text))
        for drop_in in self._drop_ins(name, path.resolve().name):
            written += _parse(drop_in, read_text_file(drop_in))
        return SystemdUnit(
            name=name, path=str(path), directives=_in_force(written), specifiers=self._specifiers(name)
        )

    def _drop_ins(self, name: str, real_name: str) -> list[Path]:
        stem, _, kind = name.rpartition(".")
        prefixes = [f"{stem[: dash.end()]}.{kind}" for dash in re.finditer("-", stem.partition("@")[0])]
        by_file_name: dict[str, Path] = {}
        for owners in ([name, _template(name), *reversed(prefixes)], [real_name], [kind]):
            for folder in self.folders:
                for path in (path for owner in owners for path in (folder / f"{owner}.d").glob("*.conf")):
                    by_file_name.setdefault(path.name, path)
        return [by_file_name[file_name] for file_name in sorted(by_file_name)]

    def _specifiers(self, name: str) -> dict[str, str]:
        stem = name.rpartition(".")[0]
        prefix, _, instance = stem.partition("@")
        parts = {"p": prefix, "i": instance, "j": prefix.rpartition("-")[2]}
        host = socket.gethostname()
        return {
            **({"h": self.home} if self.home else _SYSTEM_SPECIFIERS),
            **parts,
            **{letter.upper(): _unescaped(part) for letter, part in parts.items()},
            "f": "/" + _unescaped(instance or prefix).lstrip("/"),
            "n": name,
            "N": stem,
            "H": host,
            "l": host.partition(".")[0],
            "%": "%",
        }


def read_text_file(path: Path) -> str:
    """Raises Unsupported if it can't be read."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES or b"\0" in data:
            raise Unsupported((str(path), 0), "the file is over 1 MB, or is not text")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise Unsupported((str(path), 0), f"the file can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Unsupported((str(path), 0), "the file is not UTF-8 text", "convert it with iconv") from None


def _template(name: str) -> str:
    return re.sub(r"@.*\.", "@.", name)


def _unescaped(part: str) -> str:
    escaped = os.fsencode(part.replace("-", "/"))
    data = re.sub(rb"\\x([0-9a-fA-F]{2})", lambda match: bytes([int(match[1], 16)]), escaped)
    return data.decode(errors="replace")


def _parse(path: Path, text: str) -> Iterator[Directive]:
    section = ""
    for number, line in _joined_lines(text):
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif "=" in line and section in ("Unit", "Timer", "Service") and not line.startswith("X-"):
            name, _, value = map(str.strip, line.partition("="))
            yield Directive(section=section, name=name, value=value, place=(str(path), number))


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, which may even stand between continued lines."""
    first, parts = 0, []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], start=1):
        if line.lstrip().startswith(("#", ";")):
            continue
        first = first or number
        is_continued = (len(line) - len(line.rstrip("\\"))) % 2
        parts.append(line[:-1] if is_continued else line)
        if not is_continued:
            yield first, " ".join(parts).strip()
            first, parts = 0, []


def _in_force(written: list[Directive]) -> tuple[Directive, ...]:
    kept, cleared = [], set()
    for directive in reversed(written):
        family = _FAMILY.match(directive.name)
        group = family[0] if family else directive.name
        if directive.value and group not in cleared:
            kept.append(directive)
        elif family or directive.section != "Unit":  # dependencies can't be cleared
            cleared.add(group)
    return tuple(reversed(kept))


def split_words(text: str) -> list[str]:
    """Each as it is written; `unquoted` gives its meaning."""
    words, end = [], 0
    while word := _WORD.match(text, end):
        words.append(word[1])
        end = word.end()
    if end < len(text):
        raise Invalid("a quote is never closed")
    return words


def unquoted(word: str) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if not escape[1]:
            raise Invalid("it has a character written by its number")
        return _ESCAPED.get(escape[1], escape[0])

    bare = _QUOTING.sub(lambda part: part[0] if part[0][0] == "\\" else part[0][1:-1], word)
    return _ESCAPE.sub(unescape, bare)


def read_flag(text: str) -> bool:
    return text.lower() in ("1", "yes", "y", "true", "t", "on")


def read_time_span(text: str) -> float:
    """In seconds."""
    amounts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
    if not amounts or any(unit not in _SECONDS_IN for _, unit in amounts):
        raise Invalid(f"{text!r} is not a finite time span")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in amounts)
