"""Finding a job's function, calling it, and turning its result into an exit status."""

from __future__ import annotations

import inspect
import os
import sys

TYPE_CHECKING = False  # every job would pay for `typing` at its exit
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any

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
    __import__(module)  # unlike importlib's function, it adds no frames to a traceback
    value = sys.modules[module]
    for name in path.split("."):
        value = getattr(value, name)
    return value


def parameter_names(function: Any) -> tuple[list[str], list[str]]:
    """Those that can be given by position, and those that can't."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # some built-in functions have no signature
        return [], []
    return (
        [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD],
        [parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY],
    )


def call_function(target: str, arguments: Any) -> object:
    function = find_function(target)
    args, keywords = ([], arguments) if isinstance(arguments, dict) else (list(arguments or ()), {})
    positional, keyword_only = parameter_names(function)
    if "run" not in keywords:
        if "run" in positional[: len(args) + 1]:
            args.insert(positional.index("run"), Run())
        elif "run" in positional + keyword_only:
            keywords["run"] = Run()
    result = function(*args, **keywords)
    if inspect.isawaitable(result):
        import asyncio

        async def as_coroutine() -> object:
            return await result

        return asyncio.run(as_coroutine())
    return result


def call_for_status(target: str, arguments: Any) -> int:
    # Line buffering lets people follow the output, and keeps it when the job is killed.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(line_buffering=True)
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
