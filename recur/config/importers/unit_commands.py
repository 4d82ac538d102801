"""A unit's `Exec` lines and conditions, as commands that do the same."""

import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct

from recur.config.importers.unit_files import Directive, SystemdUnit, reading, split_words, unquoted
from recur.config.values import VARIABLE_PATTERN
from recur.errors import Invalid

_FILE_TESTS = {
    "PathExists": "-e",
    "PathIsDirectory": "-d",
    "PathIsSymbolicLink": "-L",
    "FileNotEmpty": "-s",
    "FileIsExecutable": "-x",
}
_SET_BY_SYSTEMD = re.compile("MAINPID|INVOCATION_ID|SERVICE_RESULT|EXIT_CODE|EXIT_STATUS|TRIGGER_.*")
_SUBSTITUTION = re.compile(r"(\$\$|\$\{[^}:]*\})")


class ExecLine(Struct, frozen=True, kw_only=True):
    shell: str
    words: list[str] | None  # None if it uses a variable, which takes a shell
    may_fail: bool


def exec_lines(service: SystemdUnit, name: str, env: Mapping[str, str]) -> list[ExecLine]:
    """Those of one directive, such as ExecStart. `env` is what the service's variables are known to be."""
    lines = []
    for directive in service.all(name):
        with reading(directive):
            commands: list[list[str]] = [[]]
            for word in split_words(directive.value):
                if word == ";":
                    commands.append([])
                else:
                    commands[-1].append(";" if word == "\\;" else unquoted(word))
            lines += [_exec_line(service, words, env) for words in commands if words]
    return lines


def _exec_line(service: SystemdUnit, written: list[str], env: Mapping[str, str]) -> ExecLine:
    program = written[0].lstrip("-@:+!|")
    prefixes = written[0].removesuffix(program)
    changes_user = any(directive.value not in ("root", "0") for directive in service.all("User", "Group"))
    if not program or {*prefixes} & {"@", "|"} or (changes_user and {*prefixes} & {"+", "!"}):
        raise Invalid(f"recur has nothing like the prefix {prefixes}")
    program, *arguments = map(service.expand, [program, *written[1:]])
    if ":" in prefixes:
        arguments = [word.replace("$", "$$") for word in arguments]
    words = [program, *(word.replace("$$", "$") for word in arguments)]
    shell = " ".join([shlex.quote(program), *(_for_shell(word, env) for word in arguments)])
    return ExecLine(
        shell=shell, words=words if shell == shlex.join(words) else None, may_fail="-" in prefixes
    )


def _for_shell(word: str, env: Mapping[str, str]) -> str:
    """systemd splits a word that is $NAME, fills in ${NAME} anywhere, and leaves any other $ alone."""
    if word.startswith("$") and not word.startswith(("${", "$$")):
        _check_variable(word[1:])
        if re.search(r"""['"\\*?[]""", env.get(word[1:], "")):
            raise Invalid(f"a shell would split the value of {word} differently")
        return word
    parts = _SUBSTITUTION.split(word)
    if all(substitution == "$$" for substitution in parts[1::2]):
        return shlex.quote(word.replace("$$", "$"))
    for index, part in enumerate(parts):
        if index % 2 and part != "$$":
            _check_variable(part[2:-1])
        else:
            parts[index] = re.sub(r'([\\"$`])', r"\\\1", "$" if index % 2 else part)
    return '"' + "".join(parts) + '"'


def _check_variable(name: str) -> None:
    if not re.fullmatch(VARIABLE_PATTERN, name):
        raise Invalid("a $ in it is not followed by a variable's name")
    if _SET_BY_SYSTEMD.fullmatch(name):
        raise Invalid(f"only systemd sets ${name}")


def as_command(
    lines: Sequence[ExecLine], *, ok_exit: Sequence[str] = (), before: Sequence[str] = ()
) -> str | list[str]:
    """Words where it can be; otherwise a script for the default shell, which stops at the first failure."""
    is_alone = len(lines) == 1 and not before
    if is_alone and lines[0].words and not lines[0].may_fail:
        return lines[0].words
    # An accepted status must not end the script early.
    tolerance = (
        f" || case $? in {'|'.join(ok_exit)}) ;; *) exit $? ;; esac" if ok_exit and not is_alone else ""
    )
    return "\n".join(
        [*before, *(line.shell + (" || true" if line.may_fail else tolerance) for line in lines)]
    )


def conditions_of(unit: SystemdUnit, *kinds: str) -> list[Directive]:
    """A kind is Condition or Assert."""
    return [directive for directive in unit.directives if directive.name.startswith(kinds)]


def as_tests(unit: SystemdUnit, conditions: Sequence[Directive]) -> list[str]:
    """Shell commands that all exit with 0 if the conditions hold. Otherwise one exits with 1."""
    tests, for_systemd = [], []
    for directive in conditions:
        with reading(directive):
            value = unit.expand(directive.value)
        option = _FILE_TESTS.get(directive.name.removeprefix("Condition").removeprefix("Assert"))
        if option and not value.startswith("|"):
            negation = "! " if value.startswith("!") else ""
            tests.append(f"test {negation}{option} {shlex.quote(value.removeprefix('!').strip())}")
        else:
            for_systemd.append(f"{directive.name}={value}")
    return [*tests, shlex.join(["systemd-analyze", "condition", *for_systemd])] if for_systemd else tests
