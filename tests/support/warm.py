"""Runs short commands in processes that are forked from a warm interpreter.

Imports are most of such a command's time, and the tests give thousands of them.
"""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

_NOT_SHORT = {"run", "dashboard", "unit", "--wait", "--follow", "--watch"}
_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "FAKETIME", "HOME")


def _start_up_variables(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_USUAL = _start_up_variables(os.environ)


def can_run(command, env):
    is_main_thread = threading.current_thread() is threading.main_thread()
    return is_main_thread and _NOT_SHORT.isdisjoint(command) and _start_up_variables(env) == _USUAL


def run(command, env, cwd):
    """As `subprocess.run` with no input, capturing text."""
    server = _server()
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        print(json.dumps([command, env, str(cwd), out.name, err.name]), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(command, status, *(Path(f.name).read_text() for f in (out, err)))


@cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd="/"
    )
    atexit.register(server.communicate)
    return server


def _serve():
    from recur.cli import app, main
    from recur.cli.commands import COMMANDS

    for name in COMMANDS:
        app.load(name)
    import_module("recur.config.load")
    import_module("psycopg")
    gc.freeze()  # or each exit would go through all that is imported
    for line in sys.stdin:
        if pid := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
            continue
        sys.argv, env, cwd, *outputs = json.loads(line)
        os.environ.clear()
        os.environ.update(env)
        os.chdir(cwd)
        for fd, path in enumerate([os.devnull, *outputs]):
            os.dup2(opened := os.open(path, os.O_RDWR), fd)
            os.close(opened)
        signal.alarm(60)
        sys.exit(main())


if __name__ == "__main__":
    _serve()
