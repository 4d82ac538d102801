"""Code that runs in a job's interpreter: any CPython from 3.9, perhaps another user's, without recur.

So the modules here are never imported. They travel as text on standard input, and run in one namespace.
"""

import marshal
import os

from ..channel import MARSHAL_VERSION

ARGUMENTS = [
    "-c",
    "import sys; sys.version_info < (3, 9) and sys.exit('recur needs Python 3.9 or newer'); "
    "exec(*__import__('marshal').load(sys.stdin.buffer))",
]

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
main(*SETTINGS)
"""


def sources(*names: str) -> list[tuple[str, bytes]]:
    found = []
    for name in names:
        with open(f"{os.path.dirname(__file__)}/{name}.py", "rb") as file:
            found.append((f"<recur {name}>", file.read()))
    return found


def bundle(sources: list[tuple[str, bytes]], *settings: object) -> bytes:
    """The input that makes an interpreter started with ARGUMENTS run `main(*settings)` of the sources."""
    namespace = {"__name__": "recur", "SOURCES": sources, "SETTINGS": settings}
    return marshal.dumps((_LOADER, namespace), MARSHAL_VERSION)


def last_line(printed: bytes) -> str:
    """Where a dying interpreter names the cause."""
    return printed.decode(errors="replace").strip().rpartition("\n")[2][:500]
