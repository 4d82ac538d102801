"""`validate --import` and `--strict`."""

import sys

from recur.config.load import load
from recur.process.imports import import_errors

TASKS = "open('imports', 'a').write('x')\nVALUE = 1\ndef f(): open('called', 'w')\ndef rows(): yield"


def test_each_function_is_imported_and_none_is_called(recur):
    (recur.folder / "tasks.py").write_text(TASKS)
    (recur.folder / "leaks.py").write_text("import os; raise OSError(os.environ['PW'])")
    recur.write(f"""\
        jobs:
          shared: {{call: tasks:f}}
          unused: {{call: tasks:VALUE}}
        schedules:
          a: {{every: day, job: shared, args: [1]}}
          b: {{every: day, job: shared, args: [2]}}
          c: {{every: day, call: nope:run, python: {sys.executable}}}
          d: {{every: day, command: "true", only_if: {{call: tasks:rows}}}}
          e: {{provider: os:getcwd, command: "true", setup: leaks:f, env: {{PW: hunter2}}}}
    """)
    assert recur.json("validate")["valid"] and not (recur.folder / "imports").exists()
    errors = recur.json("validate", "--import", status=2)["errors"]
    assert [(error["line"], error["cause"]) for error in errors] == [
        (3, "unused can't call tasks:VALUE: it is not a function"),
        (7, "c can't call nope:run: ModuleNotFoundError: No module named 'nope'"),
        (8, "d can't call tasks:rows: it is a generator function, whose body would never run"),
        (9, "e can't call os:getcwd: OSError: ${PW}"),
    ]
    assert (recur.folder / "imports").read_text() == "xxx" and not (recur.folder / "called").exists()


def test_an_import_that_hangs_or_has_no_interpreter(recur):
    (recur.folder / "hangs.py").write_text("import time; time.sleep(99)")
    recur.write("jobs: {a: {call: hangs:f}, b: {call: os:getcwd, python: ./gone}}")
    hung, missing = import_errors(load(str(recur.file)), limit=0.2)
    assert hung.cause.endswith("longer than the limit of 0.2 s") and missing.cause.endswith("does not exist")


def test_strict_fails_on_the_file_and_not_on_the_machine(recur):
    recur.write("jobs: {a: {command: no-such-program, env_file: gone.env}}")
    assert recur.json("validate", "--strict")["warnings"]
    recur.write("jobs: {a: {command: a && b; c, env_file: gone.env}}")
    assert [error["cause"][:9] for error in recur.json("validate", "--strict", status=2)["errors"]] == [
        "in line 1"
    ]
