"""Code that runs in a job's interpreter: any CPython from 3.9, perhaps another user's, without recur.

The modules here use only the standard library. They are sent as text on standard input and run in one
namespace, so they import each other for the type checker only. This file is the sender's side.
"""

import marshal
from pathlib import Path

from recur.process.spec import Call

Sources = list[tuple[str, bytes]]  # each with its name for tracebacks

ARGUMENTS = [
    "-c",
    "import sys; sys.version_info < (3, 9) and sys.exit('recur needs Python 3.9 or newer'); "
    "exec(*__import__('marshal').load(sys.stdin.buffer))",
]

_LONGEST_MESSAGE_CHARS = 500
_MARSHAL_VERSION = 4  # every supported Python reads it

# The job's folder may hold a module with the name of one that ours import. Each side must get its own.
_LOADER = """
import os, sys
known, path = set(sys.modules), sys.path[:]
sys.path[:] = filter(None, path)
for name, text in SOURCES:
    exec(compile(text, name, "exec"))
sys.path[:] = path
for name in set(sys.modules) - known:
    top = name.partition(".")[0]
    if os.path.exists(top + ".py") or os.path.exists(top + "/__init__.py"):
        del sys.modules[name]
main(**SETTINGS)
"""


def read_sources(*modules: str) -> Sources:
    return [(f"<recur {name}>", Path(__file__).with_name(f"{name}.py").read_bytes()) for name in modules]


def bundle(sources: Sources, **settings: object) -> bytes:
    """The input that makes an interpreter started with ARGUMENTS run the sources' `main(**settings)`."""
    namespace = {"__name__": "recur", "SOURCES": sources, "SETTINGS": settings}
    return marshal.dumps((_LOADER, namespace), _MARSHAL_VERSION)


def encode_call(call: Call) -> bytes:
    """The keywords of `run_call` in forkserver.py."""
    keywords = {
        "target": call.target,
        "arguments": call.arguments,
        "returns_status": call.returns_status,
        "variables": call.variables,
        "setup": None if call.server_setup else call.setup,
    }
    return marshal.dumps(keywords, _MARSHAL_VERSION)


def one_line(message: str) -> str:
    """An exception's message, short enough for a status."""
    return shortened(" ".join(message.split()), _LONGEST_MESSAGE_CHARS)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def last_line(printed: bytes) -> str:
    """The line of a traceback that names the exception."""
    return one_line(printed.decode(errors="replace").strip().rpartition("\n")[2])
