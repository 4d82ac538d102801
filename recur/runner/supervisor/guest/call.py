"""Calling a job's function, and ending its process as the interpreter would."""

from __future__ import annotations

import _io
import _thread
import _weakref
import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, TracebackType
    from typing import Any, NoReturn


class Run:
    """The RECUR_ variables as typed attributes, for a function with a parameter named `run`."""

    def __init__(self) -> None:
        from datetime import datetime

        def read(name: str, convert: Callable[[str], Any] = str) -> Any:
            text = os.environ.get(f"RECUR_{name}")
            return convert(text) if text else None

        def instant(text: str) -> datetime:
            return datetime.fromisoformat(text.replace("Z", "+00:00"))

        self.id = self.run_id = read("RUN_ID", int)
        self.schedule = read("SCHEDULE")
        self.job = read("JOB")
        self.origin = read("ORIGIN")
        self.slot = read("SLOT", instant)
        self.since = read("SINCE", instant)
        self.missed = read("MISSED", int)
        self.attempt = read("ATTEMPT", int)
        self.run_count = read("RUN_COUNT", int)
        self.exit_code = read("EXIT_CODE", int)
        self.reason = read("REASON")
        self.output = os.environ.get("RECUR_OUTPUT")

    def __repr__(self) -> str:
        return f"Run({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def find_function(target: str) -> Any:
    module, _, path = target.partition(":")
    __import__(module)
    found = sys.modules[module]
    for name in path.split("."):
        found = getattr(found, name)
    return found


def is_awaitable(value: object) -> bool:
    return hasattr(type(value), "__await__")


def parameter_names(function: Any) -> tuple[list[str], list[str]]:
    """Those that can be given by position, and those that can't."""
    if type(function) is type(parameter_names) and not hasattr(function, "__wrapped__"):
        code = function.__code__  # importing `inspect` takes longer than all the rest of a start
        names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        return names[: code.co_argcount], names[code.co_argcount :]
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return [], []
    return (
        [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD],
        [each.name for each in parameters if each.kind == each.KEYWORD_ONLY],
    )


def call_function(target: str, arguments: Any) -> object:
    function = find_function(target)
    args, keywords = ([], arguments) if isinstance(arguments, dict) else (list(arguments or ()), {})
    positional, named = parameter_names(function)
    if "run" not in keywords:
        if "run" in positional[: len(args) + 1]:
            args.insert(positional.index("run"), Run())
        elif "run" in positional + named:
            keywords["run"] = Run()
    result = function(*args, **keywords)
    if is_awaitable(result):
        import asyncio

        async def awaited() -> object:
            return await result

        return asyncio.run(awaited())
    return result


def exit_status_of(target: str, arguments: Any) -> int:
    try:
        result = call_function(target, arguments)
        status = result if isinstance(result, int) and not isinstance(result, bool) else 0
    except SystemExit as request:
        if not isinstance(request.code, int):
            raise
        status = request.code
    except Exception as error:
        show_exception(error)
        status = 1
    return status % 256 or int(status != 0)  # the system would turn 256 into success


def show_exception(error: BaseException) -> None:
    def is_ours(frame: FrameType) -> bool:
        return frame.f_globals is globals()

    trace: TracebackType | None = error.__traceback__
    while trace and is_ours(trace.tb_frame):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def needs_full_shutdown(modules: list[Any]) -> bool:
    """Threads, replaced streams and foreign C code leave things that only the interpreter can finish."""
    if _thread._count() or sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
        return True
    if "_ctypes" in sys.modules or "threading" in sys.modules:
        return True
    for module in modules:
        if type(module) is not type(sys):
            return True
        file = vars(module).get("__file__") or ""
        if file.endswith(".so") and "/lib-dynload/" not in file:
            return True
    return False


def leave(status: int, inherited_modules: set[str]) -> NoReturn:
    """Exit, tearing down only what the job created: a full shutdown would double a short job's cost."""
    names = [name for name in sys.modules if name not in inherited_modules]
    if needs_full_shutdown([sys.modules[name] for name in names]):
        sys.exit(status)
    atexit._run_exitfuncs()
    status = flush_streams() or status
    modules = [_weakref.ref(sys.modules.pop(name)) for name in names if name in sys.modules]
    gc.collect()
    for reference in reversed(modules):
        if module := reference():
            vars(module).update(dict.fromkeys(vars(module).keys() - {"__builtins__"}))
    if any(isinstance(each, _io._IOBase) for each in gc.get_objects()):
        sys.exit(status)  # a file is kept somewhere that the job did not create
    os._exit(flush_streams() or status)


def flush_streams() -> int:
    """120, the interpreter's status for it, if output was lost."""
    try:
        for stream in (sys.stdout, sys.stderr):
            if not stream.closed:
                stream.flush()
    except OSError:
        return 120
    return 0
