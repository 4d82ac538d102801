"""Calling a job's function, and ending its process as the interpreter would."""

from __future__ import annotations

import _thread
import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any, NoReturn

    ExceptHook = Callable[[type[BaseException], BaseException, TracebackType | None], object]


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
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(
            line_buffering=True
        )  # or a timeout would lose what it printed, and nobody could follow it
    try:
        result = call_function(target, arguments)
        status = result if isinstance(result, int) and not isinstance(result, bool) else 0
    except SystemExit as request:
        if not isinstance(request.code, int):
            raise
        status = request.code
    except BaseException:
        sys.excepthook = without_our_frames(sys.excepthook)
        raise
    return status % 256 or int(status != 0)  # the system would turn 256 into success


def without_our_frames(hook: ExceptHook) -> ExceptHook:
    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        step = trace
        while step:
            if step.tb_frame.f_globals is globals():
                trace = step.tb_next
            step = step.tb_next
        hook(kind, error.with_traceback(trace), trace)

    return show


def leave(status: int, inherited_modules: set[str]) -> NoReturn:
    """Exit. A shutdown would double the cost of a short job, so it is skipped when it would do nothing."""
    if not left_work_for_shutdown(inherited_modules):
        try:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
        except (OSError, ValueError):
            pass  # the interpreter knows how to report that
    sys.exit(status)


def left_work_for_shutdown(inherited_modules: set[str]) -> bool:
    if _thread._count() or atexit._ncallbacks() or "threading" in sys.modules:
        return True
    if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
        return True
    for name in sys.modules.keys() - inherited_modules:
        module = sys.modules[name]
        if type(module) is not type(sys) or not (vars(module).get("__file__") or "").endswith(".py"):
            return True  # C code may hold buffers that we can't see
    # The server's objects are frozen, so these are the job's. Open files have finalisers too.
    return any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects())))
