"""A failure before && does not end a script, so the file warns of it."""

import subprocess

import pytest

from recur.config.shell import mistakes
from recur.model.job import Hook, Job


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("false | gzip > a && mv a b\necho pruned", 1),
        ("true # it's\n\nfalse 'x\ny' && true; echo pruned", 3),
        ("false $(true; true) &&\n  true\necho pruned", 1),
        ("for a in 1; do\n false && true\n echo pruned\ndone", 2),
        ("false | gzip > a\nmv a b\necho pruned", None),
        ("true\nfalse && echo pruned\n", None),
        ("false &&\n echo pruned", None),
        ("false && \\\n echo pruned", None),
        ("(false && true)\necho pruned", None),
        ("false && true || exit 1\necho pruned", None),
        ("if true && true; then false && true; else echo pruned; fi", None),
        ("[ -f x ] && rm x\ntrue && exit 0\ntrue", None),
        ("echo 'a && b' \"c && d\" # e && f\ntrue", None),
        ("cat <<END\na && b\nEND\ntrue", None),
    ],
)
def test_a_warning_comes_where_bash_would_go_on(tmp_path, command, line):
    causes = [advice.cause.partition(",")[0] for advice in mistakes(Job(command=command))]
    assert causes == ([f"in line {line} of this command"] if line else [])
    ran = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command], cwd=tmp_path, capture_output=True)
    assert (b"pruned" in ran.stdout) == bool(line)


def test_only_a_shell_that_stops_at_failures_is_judged():
    keys = {"command": "a && b; c", "on_success": Hook(command="a && b; c")}
    assert [advice.key for advice in mistakes(Job(shell=("sh", "-eu"), **keys))] == ["command", "on_success"]
    assert not list(mistakes(Job(shell=("/bin/sh",), **keys)))


def test_the_warning_has_its_line_though_the_folder_is_missing(read):
    config = read("jobs:\n a:\n  cwd: gone\n  command: |\n   dump > a && mv a b\n   prune")
    assert [(each.line, each in config.machine_warnings) for each in config.warnings] == [
        (3, True),
        (4, False),
    ]
