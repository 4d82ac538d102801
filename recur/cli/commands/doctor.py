"""recur doctor"""

from collections.abc import Iterator

import typer

from recur.cli import state
from recur.cli.layout import wrapped
from recur.cli.options import Json
from recur.cli.terminal import Screen, print_json, print_lines
from recur.cli.views.names import some_of
from recur.errors import RecurError
from recur.runner import doctor
from recur.runner.doctor import Finding
from recur.units import plural

_MOST_SHOWN = 20
_WIDTH = 13


def command(as_json: Json = False) -> None:
    """Check the state, the file, the clock, zone data, permissions, disk space, and what each job needs.

    Exits 1 on any fault. It looks for programs on this shell's PATH, which may not be the runner's.

    Examples:
      recur doctor
      recur doctor --json
    """
    try:
        with state.opened() as session:
            checks = doctor.examine(session.db)
    except RecurError as error:
        checks = {"storage": [doctor.fault_of(error)]}
    levels = [finding.level for findings in checks.values() for finding in findings]
    if as_json:
        findings = [{"check": check} | one._asdict() for check, found in checks.items() for one in found]
        print_json({"ok": "fault" not in levels, "checks": list(checks), "findings": findings})
    else:
        screen = Screen()
        for check, found in checks.items():
            print_lines(_lines(screen, check, found))
        print_lines(
            ["", f"{plural(levels.count('fault'), 'fault')}, {plural(levels.count('warning'), 'warning')}."]
        )
    if "fault" in levels:
        raise typer.Exit(1)


def _lines(screen: Screen, check: str, findings: list[Finding]) -> Iterator[str]:
    label, blank = check.ljust(_WIDTH), " " * _WIDTH
    if not findings:
        yield label + screen.paint("ok", "good")
    for index, (level, cause, fix, names) in enumerate(findings[:_MOST_SHOWN]):
        first = (blank if index else label) + screen.paint(
            f"{level}: ", "bad" if level == "fault" else "warning"
        )
        yield from wrapped(screen, f"{some_of(names)}: {cause}" if names else cause, first=first)
        yield from wrapped(screen, fix, "dim", first=blank + screen.paint("  fix: ", "dim"))
    if len(findings) > _MOST_SHOWN:
        yield f"{blank}and {len(findings) - _MOST_SHOWN:,} more, which --json lists"
