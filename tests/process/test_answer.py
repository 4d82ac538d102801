"""What a call returns or raises, and what counts as success."""

from datetime import date, datetime

import pytest

from recur import RunContext
from tests.process.harness import text


@pytest.fixture
def call(runner, tmp_path):
    def run(source, function="f", **keys):
        module = f"tasks{len(runner.outcomes)}"
        (tmp_path / f"{module}.py").write_text(f"import datetime, os, sys\n{source}")
        return runner.run(call=f"{module}:{function}", **keys)

    return run


def test_what_is_returned_is_never_judged(call):
    for returned, result in [
        ("2", "2"),
        ("False", "false"),
        ("None", None),
        ("{'é': [1.5, datetime.date(2027, 3, 10)]}", '{"é": [1.5, "2027-03-10"]}'),
        ("{(1, 2): 3}", '"{(1, 2): 3}"'),
        ("float('nan')", '"nan"'),
        ("type('Odd', (), {'__str__': lambda _: 1 / 0})()", '"<Odd>"'),
        ("[0] * 10**6", ("[" + "0, " * 3000)[:7999] + "…"),
    ]:
        outcome = call(f"def f(): return {returned}")
        assert (outcome.succeeded, outcome.result, text(outcome)) == (True, result, "")


def test_main_and_ok_exit_make_an_int_a_status(call):
    for function, body, ok_exit, expected in [
        ("main", "return 2", (), (2, False, None)),
        ("main", "return 256", (), (1, False, None)),
        ("main", "return True", (), (0, True, "true")),
        ("f", "return 2", (0,), (2, False, None)),
        ("f", "return 24", (0, 24), (24, True, None)),
        ("f", "raise OSError", (0, 1), (1, False, None)),
    ]:
        outcome = call(f"def {function}(): {body}", function, ok_exit=ok_exit)
        assert (outcome.exit_code, outcome.succeeded, outcome.result) == expected


def test_ok_exit_lists_every_status_that_is_success(runner):
    commands = {"exit 24": True, "exit 23": False, "exit 0": False, "kill -9 $$": False}
    assert {command: runner.run(command, ok_exit=(24, 137)).succeeded for command in commands} == commands


def test_an_exception_is_kept(call):
    generator = "is a generator, so its body never ran; call a function that loops over it"
    for source, exception in [
        ("def f(): yield", f"TypeError: f {generator}"),
        ("async def f(): yield", f"TypeError: f {generator}"),
        ("def f(): raise ValueError('no\\0\\n  rows')", "ValueError: no rows"),
        ("def f(): raise KeyError", "KeyError"),
        ("def f(): sys.exit('why')", "SystemExit: why"),
        ("import nope", "ModuleNotFoundError: No module named 'nope'"),
        ("def f(): sys.exit(1)", None),
    ]:
        outcome = call(source)
        assert (outcome.exit_code, outcome.exception) == (1, exception)


def test_an_answer_goes_nowhere_else(call, tmp_path):
    assert text(call("def f(): print(len(os.listdir('/proc/self/fd')) - 1)")) == "4\n"
    reuses = "def f():\n os.closerange(3, 99); f.own = [open('own', 'w') for _ in range(20)]; return 1"
    assert call(reuses).succeeded and not (tmp_path / "own").read_bytes()
    forks = "def f():\n if not os.fork(): return 'child'\n os.wait(); return 'parent'"
    assert call(forks).result == '"parent"'


def test_an_answer_outlives_its_runner(runner, other, tmp_path):
    (tmp_path / "tasks.py").write_text("def f(): return [1]\ndef g(): raise OSError('full')")
    keys = [other.start(runner.job(call=f"tasks:{name}")) for name in "fg"]
    keys.append(other.start(runner.job("exit 24", ok_exit=(24,))))
    other.kill()
    for key in keys:
        runner.client.adopt(key, other.owner, None)
    returned, raised, exited = map(runner.outcome, keys)
    assert (returned.result, raised.exception, exited.succeeded) == ("[1]", "OSError: full", True)


def test_a_run_context_is_easy_to_build():
    run = RunContext(slot=datetime.fromisoformat("2027-03-10T00:30:00+01:00"))
    assert (run.date, run.stamp, run.attempt, run.since) == (date(2027, 3, 10), "20270310T003000", 1, None)
