"""Finding a job's function, calling it, and telling the supervisor how it ended."""

from __future__ import annotations

import inspect
import os
import socket
import sys

TYPE_CHECKING = False  # every job would pay for `typing` at its exit
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import TracebackType
    from typing import Any, NoReturn

    from recur.process.child.context import RunContext
    from recur.process.child.defaults import log_at_info, unwinding_at_sigterm
    from recur.process.child.protocol import LONGEST_ANSWER_BYTES, RAISED, RETURNED

    ExceptHook = Callable[[type[BaseException], BaseException, TracebackType | None], object]


class AnswerSocket:
    """For the call's one answer to the supervisor."""

    def __init__(self, fd: int) -> None:
        os.set_inheritable(fd, False)
        self._fd = fd
        self._identity = (os.getpid(), os.fstat(fd).st_ino)

    def send(self, kind: bytes, text: str) -> None:
        data = kind + text[:LONGEST_ANSWER_BYTES].encode(errors="backslashreplace")
        try:
            # The job may have forked, or closed the descriptor and opened a file under its number.
            if self._identity == (os.getpid(), os.fstat(self._fd).st_ino):
                with socket.socket(fileno=self._fd) as connection:
                    connection.sendall(data, getattr(socket, "MSG_NOSIGNAL", 0))
        except OSError:
            pass  # the exit status does not depend on it


def find_function(target: str) -> Any:
    module, _, path = target.partition(":")
    __import__(module)  # unlike importlib's function, it adds no frames to a traceback
    value = sys.modules[module]
    for name in path.split("."):
        value = getattr(value, name)
    return value


def set_up(setup: str | None, preload: Sequence[str] = ()) -> None:
    if setup:
        call_function(find_function(setup))
    for module in preload:
        __import__(module)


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


def call_function(function: Any, arguments: Any = None) -> object:
    args, keywords = ([], arguments) if isinstance(arguments, dict) else (list(arguments or ()), {})
    positional, keyword_only = parameter_names(function)
    if "run" not in keywords:
        if "run" in positional[: len(args) + 1]:
            args.insert(positional.index("run"), RunContext.from_environment())
        elif "run" in positional + keyword_only:
            keywords["run"] = RunContext.from_environment()
    result = function(*args, **keywords)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError(
            f"{result.__name__} is a generator, so its body never ran; call a function that loops over it"
        )
    if inspect.isawaitable(result):
        import asyncio

        async def as_coroutine() -> object:
            return await result

        return asyncio.run(as_coroutine())
    return result


def call_for_status(
    target: str, arguments: Any, setup: str | None, returns_status: bool, answer: AnswerSocket
) -> int:
    # Line buffering lets people follow the output, and keeps it when the job is killed.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(line_buffering=True)
    try:
        with unwinding_at_sigterm():
            set_up(setup)
            function = find_function(target)
            log_at_info()
            result = call_function(function, arguments)
    except BaseException as error:
        if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
            return exit_status(error.code or 0)
        answer.send(RAISED, exception_text(error))
        sys.excepthook = without_our_frames(sys.excepthook)
        raise
    if returns_status and isinstance(result, int) and not isinstance(result, bool):
        return exit_status(result)
    if result is not None:
        answer.send(RETURNED, result_json(result))
    return 0


def exit_status(number: int) -> int:
    return number % 256 or int(number != 0)  # the system would turn 256 into success


def exception_text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # its __str__ is users' code
        return type(error).__name__


def result_json(result: object) -> str:
    """Only the start of a long one. What JSON can't hold becomes text."""
    import json

    text = ""
    try:
        try:
            for piece in json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).iterencode(
                result
            ):
                text += piece
                if len(text) > LONGEST_ANSWER_BYTES:
                    break
        except (TypeError, ValueError):  # a key that is not text, a NaN or a cycle
            text = json.dumps(str(result), ensure_ascii=False)
    except Exception:  # its __str__ is users' code, and no result may fail the run
        text = json.dumps(f"<{type(result).__name__}>")
    return text


def reply_and_exit(fd: int, line: str) -> NoReturn:
    """For an interpreter that is started to answer one question. `Finished.reply` reads it."""
    with open(fd, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write("\n" + line.replace("\n", " "))
    os._exit(0)  # a thread that users' code started must not keep the runner waiting


def without_our_frames(hook: ExceptHook) -> ExceptHook:
    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        step = trace
        while step:
            if step.tb_frame.f_globals is globals():
                trace = step.tb_next
            step = step.tb_next
        hook(kind, error.with_traceback(trace), trace)

    return show
