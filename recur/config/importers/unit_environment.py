"""A service's variables. `env_file` differs from `EnvironmentFile=` in its syntax and in its precedence."""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from recur.config.entries import diagnostic
from recur.config.importers.unit_files import (
    Directive,
    SystemdUnit,
    Unsupported,
    read_text_file,
    reading,
    split_words,
    unquoted,
)
from recur.config.values import VARIABLE_PATTERN
from recur.errors import Diagnostic, Invalid

_QUOTED = r"""[ \t]*+(?:'([^']*+)'?|"((?:\\.|[^"\\])*+)"?)"""
_LINE = re.compile(
    rf"\s*+(?:[#;](?:\\.|[^\n\\])*+|(?P<name>[^=\n]++)"
    rf"(?:=(?P<quoted>(?:{_QUOTED})*)[ \t]*+(?P<bare>(?:\\.|[^\n\\])*+))?)",
    re.DOTALL,
)


@dataclass(kw_only=True)
class Environment:
    variables: dict[str, str] = field(default_factory=dict)  # for `env`
    files: list[str] = field(default_factory=list)  # for `env_file`
    from_files: dict[str, str] = field(default_factory=dict)  # never written out: they may be secrets
    problems: list[Diagnostic] = field(default_factory=list)


def read_environment(service: SystemdUnit, root: Path) -> Environment:
    environment = Environment()
    for directive in service.all("EnvironmentFile"):
        with reading(directive):
            _add_file(environment, service, directive, root)
    for directive in service.all("Environment"):
        with reading(directive):
            words = [service.expand(unquoted(word)) for word in split_words(directive.value)]
        for name, equals, value in (word.partition("=") for word in words):
            if not equals or not re.fullmatch(VARIABLE_PATTERN, name):
                cause = "dropped a word that is not NAME=value, as systemd does"
                environment.problems.append(diagnostic(directive.place, cause, "quote a value with spaces"))
            elif name in environment.from_files:
                cause = (
                    f"dropped {name}: EnvironmentFile= overrides it, where `env` would override `env_file`"
                )
                environment.problems.append(diagnostic(directive.place, cause, ""))
            else:
                environment.variables[name] = value
    return environment


def _add_file(environment: Environment, service: SystemdUnit, directive: Directive, root: Path) -> None:
    path = service.expand(directive.value.removeprefix("-"))
    if not path.startswith("/") or re.search(r"[*?[]", path):
        raise Invalid("`env_file` takes one file's full path")
    on_disk = root / path.lstrip("/")
    if not os.path.exists(on_disk):
        if service.all("ExecStartPre"):
            raise Invalid("the file is missing, and ExecStartPre= may be what writes it")
        if directive.value.startswith("-"):
            cause = f"dropped {path}: it is missing, and an `env_file` can't be optional"
            environment.problems.append(diagnostic(directive.place, cause, "add it if you create it"))
            return
    environment.files.append(path)
    try:
        text = re.sub(r"\r\n?", "\n", read_text_file(on_disk))
    except Unsupported as error:
        cause = f"can't check that `env_file` reads {path} as systemd does: {error.cause}"
        environment.problems.append(diagnostic(directive.place, cause, "import again where it can be read"))
        return
    values = _as_systemd_reads(text)
    _check_same_meaning(on_disk, text, values)
    environment.from_files |= values


def _as_systemd_reads(text: str) -> dict[str, str]:
    values = {}
    for line in _LINE.finditer(text):
        if line["bare"] is not None and re.fullmatch(VARIABLE_PATTERN, name := line["name"].strip()):
            parts = re.findall(_QUOTED, line["quoted"], re.DOTALL)
            quoted = "".join(
                single + re.sub(r'\\(?:(["\\`$])|\n)', r"\1", double) for single, double in parts
            )
            values[name] = quoted + re.sub(r"\\(?:(.)|\n)", r"\1", line["bare"].rstrip(" \t"))
    return values


def _check_same_meaning(path: Path, text: str, expected: dict[str, str]) -> None:
    entries = list(parse_stream(io.StringIO(text)))
    last = {entry.key: entry for entry in entries if entry.key and entry.value is not None}
    differing = [entry for entry in entries if entry.error]
    differing += [entry for name, entry in last.items() if entry.value != expected.get(name)]
    if differing or expected.keys() - last.keys():
        line = 0
        if differing:  # an entry begins with the blank lines before it
            written, line = differing[0].original
            line += written.removesuffix(written.lstrip()).count("\n")
        cause = "`env_file` would read this differently from EnvironmentFile="
        raise Unsupported((str(path), line), cause, "write it as NAME='value', and import again")
