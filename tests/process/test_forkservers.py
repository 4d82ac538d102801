"""Calls, and the fork servers that start them."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.process import awkward
from tests.process.harness import OTHER_PYTHONS, is_alive, kill, marked, text, wait_for

FUNCTIONS = [
    name for name, value in vars(awkward).items() if hasattr(value, "__code__") and name != "left_open"
]


def effects(folder, status, printed):
    """A traceback of `python -c` has a frame for its script, and nothing else may differ."""
    files = {path.name: path.read_bytes() for path in folder.glob("[!_]*") if path.suffix != ".py"}
    for name in files:
        (folder / name).unlink()
    return (
        status,
        re.sub(r'  File "<string>".*\n(    .*\n)*', "", re.sub("0x[0-9a-f]+", "0x", printed)),
        files,
    )


def compare(runner, folder, python, function, preloads):
    result = f"awkward.{function}()"
    if function == "coroutine":
        result = f"__import__('asyncio').run({result})"
    plain = subprocess.run(
        [
            python,
            "-c",
            f"import awkward, logging, sys; sys.stdout.reconfigure(line_buffering=True); sys.exit({result})",
        ],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        text=True,
    )
    expected = effects(
        folder, plain.returncode if plain.returncode >= 0 else 128 - plain.returncode, plain.stdout
    )
    for preload in preloads:
        outcome = runner.run(call=f"awkward:{function}", cwd=str(folder), python=str(python), preload=preload)
        assert effects(folder, outcome.exit_code, text(outcome)) == expected, (function, preload)


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS.values()], ids=["own", *OTHER_PYTHONS])
def test_a_call_has_the_effects_of_python_c(new_runner, tmp_path, monkeypatch, python):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    runner = new_runner()
    for folder in (tmp_path / "plain", tmp_path / "shadowing"):
        folder.mkdir()
        shutil.copy(awkward.__file__, folder)
    (tmp_path / "shadowing/select.py").write_text("ORIGIN = 'the job'")
    for function in FUNCTIONS:
        folder = tmp_path / ("shadowing" if function == "shadowed_module" else "plain")
        compare(runner, folder, python, function, [[], ["awkward"]] if python == sys.executable else [[]])


@pytest.fixture
def call(runner, tmp_path):
    def run(source, variables=None, **keys):
        (tmp_path / "tasks.py").write_text(source)
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        return runner.run(call="tasks:f", variables=variables, **keys)

    return run


@pytest.mark.parametrize(
    ("source", "args", "exit_code", "printed"),
    [
        ("def f(*a): print(a)", [1, "é", None, [2.5]], 0, "(1, 'é', None, [2.5])"),
        ("def f(**k): print(k)", {"a": {"b": True}}, 0, "{'a': {'b': True}}"),
        ("def f(run, a): print(run.attempt, a)", [9], 0, "2 9"),
        ("def f(a, run, b): print(a, run.attempt, b)", [8, 9], 0, "8 2 9"),
        ("def f(a=1, run=None): print(a, run.attempt)", None, 0, "1 2"),
        ("def f(*a, run): print(a, run.attempt)", [9], 0, "(9,) 2"),
        ("def f(run): print(run)", {"run": "mine"}, 0, "mine"),
        ("def f(): run = 1; print(run)", None, 0, "1"),
        ("import functools\n@functools.singledispatch\ndef f(run): print(run.attempt)", None, 0, "2"),
        ("class f:\n def __init__(self, run): print(run.attempt)", None, 0, "2"),
        ("async def f(run): print(run.attempt)", None, 0, "2"),
        ("def f(): return 256", None, 0, ""),
        ("def f(): raise SystemExit(512)", None, 1, ""),
        ("def f(): return True", None, 0, ""),
        ("def f(): return 'text'", None, 0, ""),
        ("", None, 1, "AttributeError: module 'tasks' has no attribute 'f'"),
    ],
)
def test_arguments_and_results(call, source, args, exit_code, printed):
    outcome = call(source, {"RECUR_ATTEMPT": "2"}, args=args)
    assert (outcome.exit_code, text(outcome).strip()) == (exit_code, printed)


def test_run_has_typed_attributes(call):
    source = "def f(run): print(run.id + 1, run.slot.utcoffset(), run.since, run.exit_code, repr(run.output))"
    variables = {"RECUR_RUN_ID": "41", "RECUR_SLOT": "2027-03-10T09:00:00+01:00"}
    assert text(call(source, variables)) == "42 1:00:00 None None None\n"
    assert text(call(source, variables | {"RECUR_EXIT_CODE": "0", "RECUR_OUTPUT": ""})).endswith(
        "None 0 ''\n"
    )


def test_large_arguments(call):
    assert text(call("def f(a): print(len(a))", args=["x" * 3_000_000])) == "3000000\n"


def test_jobs_share_a_server_but_not_their_variables(call):
    source = "import os, time\ndef f(): print(os.getppid(), os.environ.get('A'), time.tzname[0])"
    first, second, third = (text(call(source, env=env)).split() for env in ({"A": "1"}, {}, {"TZ": "XYZ3"}))
    assert (first[1], second[1], third[2]) == ("1", "None", "XYZ")
    assert first[0] == second[0] != third[0]


def test_a_preload_sees_its_own_jobs_variables(runner, tmp_path):
    (tmp_path / "tasks.py").write_text("import os\nA = os.environ['A']\ndef f(): print(A)")
    assert [text(runner.run(call="tasks:f", preload=["tasks"], env={"A": a})) for a in "12"] == ["1\n", "2\n"]


def test_a_warm_preload_is_imported_once_and_runs_share_no_state(runner, tmp_path):
    (tmp_path / "tasks.py").write_text(
        "import random\nprint('loading'); open('loads', 'a').write('x'); seen = []\n"
        "def f(): seen.append(1); print(len(seen), random.random())"
    )
    keys = {"call": "tasks:f", "preload": ["tasks"]}
    runner.client.warm(runner.job(**keys))
    wait_for((tmp_path / "loads").exists)
    first, second = (text(runner.run(**keys)).split() for _ in range(2))
    assert first[0] == second[0] == "1" and first[1] != second[1]
    assert (tmp_path / "loads").read_text() == "x"


@pytest.mark.parametrize("preload", [[], ["tasks"]])
@pytest.mark.parametrize("through", ["cwd", "PYTHONPATH"])
def test_each_run_has_todays_code(runner, tmp_path, preload, through):
    current = tmp_path / "current"
    for release in ("v1", "v2"):
        (tmp_path / release).mkdir()
        (tmp_path / release / "tasks.py").write_text("from words import WORD\ndef f(): print(WORD, end='')")
        (tmp_path / release / "words.py").write_text(f"WORD = '{release}'")
    place = {"cwd": str(current)} if through == "cwd" else {"env": {"PYTHONPATH": str(current)}}

    def word():
        return text(runner.run(call="tasks:f", preload=preload, **place))

    current.symlink_to("v1")
    assert word() == "v1"
    (current / "words.py").write_text("WORD = 'edited'")
    assert word() == "edited"
    current.unlink()
    current.symlink_to("v2")
    assert word() == "v2"


def test_warming_imports_changed_code_ahead_of_the_run(runner, call, tmp_path):
    assert call("def f(): pass", preload=["tasks"]).succeeded
    (tmp_path / "tasks.py").write_text("open('loaded', 'w')")
    runner.client.warm(runner.job(call="tasks:f", preload=["tasks"]))
    wait_for((tmp_path / "loaded").exists)


def test_a_preload_that_edits_itself_still_runs(call):
    assert call("open(__file__, 'a').write('#')\ndef f(): pass\n", preload=["tasks"]).succeeded


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ValueError('no settings')", "preload of tasks failed: ValueError: no settings"),
        ("import os; os._exit(0)", "preload of tasks failed: the interpreter exited with status 0"),
        (
            "import os; os.kill(os.getpid(), 9)",
            "preload of tasks failed: the interpreter was killed by SIGKILL",
        ),
    ],
)
def test_a_failing_preload_fails_its_runs_until_it_is_mended(call, source, cause):
    outcome = call(source, preload=["tasks"])
    assert (outcome.ending, outcome.detail) == ("start", cause)
    assert call("def f(): pass", preload=["tasks"]).succeeded


def test_a_hanging_preload_delays_no_other_job(new_runner, tmp_path):
    (tmp_path / "hangs.py").write_text("import time; time.sleep(999)")
    runner, impatient = new_runner(), new_runner(preload_seconds=0.1)
    keys = {"call": "hangs:f", "preload": ["hangs"]}
    waiting, timed = runner.start(**keys), runner.start(**keys, timeout=0.1)
    assert runner.run("true").succeeded and runner.run(call="os:sched_yield").succeeded
    assert runner.outcome(timed).ending == "timeout" and "preload of hangs" in runner.outcome(timed).detail
    runner.client.stop(waiting)
    assert runner.outcome(waiting).ending == "stopped"
    assert impatient.run(**keys).detail == "preload of hangs took longer than the limit of 0.1 s"


HELD = """
import os, time
def f():
    print(os.getpid(), os.getppid(), flush=True)
    while not os.path.exists("release"):
        time.sleep(0.01)
    raise SystemExit(7)
def note(number):
    with open("ran", "a") as file:
        print(number, file=file)
"""


def test_a_call_times_out(call):
    outcome = call(HELD, timeout=0.5)
    assert (outcome.ending, outcome.exit_code) == ("timeout", 143)


def test_killing_a_fork_server_loses_and_doubles_nothing(runner, tmp_path):
    (tmp_path / "tasks.py").write_text(HELD)
    held = runner.start(call="tasks:f")
    _, server = runner.pids(held)
    keys = [runner.start(call="tasks:note", args=[number]) for number in range(100)]
    wait_for((tmp_path / "ran").exists)
    kill(server)
    runner.release()
    assert runner.outcome(held).exit_code == 7
    assert all(runner.outcome(key).succeeded for key in keys)
    assert sorted(map(int, (tmp_path / "ran").read_text().split())) == list(range(100))


def test_calls_when_the_supervisor_dies(runner, tmp_path):
    (tmp_path / "tasks.py").write_text(HELD)
    (tmp_path / "slow.py").write_text("open('loading', 'w'); import time; time.sleep(999)")
    held, waiting = runner.start(call="tasks:f"), runner.start(call="tasks:f", preload=["slow"])
    _, server = runner.pids(held)
    wait_for((tmp_path / "loading").exists)
    kill(runner.supervisor())
    assert runner.outcome(waiting).ending == "unbegun"
    wait_for(lambda: not is_alive(server))
    assert held not in runner.poll_twice()
    runner.release()
    assert runner.outcome(held).ending == "interrupted"


def test_idle_servers_are_limited_and_end_with_the_supervisor(runner, mark):
    for number in range(20):
        assert runner.run(call="os:sched_yield", env={"TZ": f"ABC{number}"}).succeeded
    wait_for(lambda: len(marked(mark)) == 17)
    runner.client.close()
    wait_for(lambda: not marked(mark))


def test_an_interpreter_that_is_too_old(runner):
    old = next(Path.home().glob(".pyenv/versions/3.8*/bin/python"), None) or shutil.which("python3.8")
    if not old:
        pytest.skip("needs Python 3.8")
    assert runner.run(call="os:getpid", python=os.fspath(old)).detail.endswith("needs Python 3.9 or newer")


def test_what_it_printed_before_a_timeout_is_kept(runner, tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef work():\n    print('step 1')\n    time.sleep(99)")
    key = runner.start(call="slow:work", cwd=str(tmp_path))
    assert runner.first_line(key) == "step 1"
    runner.client.stop(key)
    assert text(runner.outcome(key)) == "step 1\n"


def test_no_two_runs_share_a_socket_that_a_preload_opened(runner, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as database:
        (tmp_path / "tasks.py").write_text(
            f"import socket\nconnection = socket.create_connection({database.getsockname()})\n"
            "def f(): return connection.getsockname()[1]"
        )
        keys = [runner.start(call="tasks:f", preload=["tasks"]) for _ in range(3)]
        assert len({int(runner.outcome(key).result) for key in keys}) == 3
