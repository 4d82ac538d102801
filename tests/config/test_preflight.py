import os

import pytest


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("command: no-such-program --flag", "no program 'no-such-program'"),
        ("command: [./gone.sh]", "gone.sh"),
        ("command: ./plain.txt", "not executable"),
        ("command: plain.txt", "write ./plain.txt"),
        ('command: echo "ticket #5"', "never closed"),
        ("command: echo \u201chi\u201d", "curly"),
        ("command: 'echo\u00a0hi'", "odd spaces"),
        ("call: no_such_module:f", "no module 'no_such_module'"),
        ("call: app.gone:f", "no module 'app.gone'"),
        ("provider: no_such_module:f", "no module"),
        ("preload: [json, no_such_module]", "no module"),
        ("on_failure: no-such-program", "no program"),
        ("notify: {command: no-such-program}", "no program"),
        ("notify: {command: [/bin/sh, -c, 'cat | /gone/sendmail -i root']}", "no mail can be sent"),
        ("python: venv/bin/python", "venv/bin/python"),
        ("shell: no-such-shell", "no program"),
        ("cwd: gone", "no folder"),
        ("env_file: gone.env", "gone.env"),
        ("user: no-such-user\ncwd: ~no-such-user", "no user"),
        ("user: root:no-such-group", "no group 'no-such-group'"),
        ("cron: 0 22 1-7 * SAT", "#1"),
        ("rrule: FREQ=MONTHLY;BYMONTHDAY=31", "BYMONTHDAY=-1"),
    ],
)
def test_warning(write, read, entry, lines, words):
    write("", "plain.txt")
    write("", "app/tasks.py")
    (warning,) = read(entry(lines)).warnings
    assert warning.line == 3
    assert words in str(warning)


@pytest.mark.parametrize(
    "lines",
    [
        "command: cd /tmp && ./later.sh",
        "command: A=1 $TOOL",
        "command: tidy () { true; }; tidy",
        "command: tool\nenv: {PATH: bin}",
        "command: import this\nshell: bin/tool",
        "call: app.tasks:f",
        "call: tasks:f\nenv: {PYTHONPATH: app}",
        "call: os.path:exists",
        "call: anything:f\npython: bin/tool",
    ],
)
def test_no_warning_and_nothing_is_run(write, read, entry, lines):
    write("raise SystemExit('imported')", "app/__init__.py")
    write("raise SystemExit('imported')", "app/tasks.py")
    os.chmod(write("", "bin/tool"), 0o755)
    assert read(entry(lines)).warnings == ()


def test_a_default_warns_once_at_its_own_line(read):
    warnings = read("jobs:\n a: {command: echo}\n b: {command: echo}\ndefaults: {cwd: gone}").warnings
    assert [warning.line for warning in warnings] == [4]


@pytest.mark.parametrize(
    ("value", "lines"),
    [
        ("$HOME/out", [5]),
        ("/opt/bin:$PATH", [5]),
        ("a${b}", [5]),
        ("~/out", [5]),
        ("pa$$WORD", []),
        ("$2y$10", []),
    ],
)
def test_a_value_that_only_a_shell_would_expand(read, entry, value, lines):
    warnings = read(entry(f"env:\n  A: plain\n  OUT: {value}")).warnings
    assert [warning.line for warning in warnings] == lines
    assert all(
        "in OUT is not expanded" in warning.cause and value not in str(warning) for warning in warnings
    )
