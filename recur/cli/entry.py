"""Running one command line, and turning whatever stops it into a message and an exit status."""

import gc
import io
import os
import pwd
import signal
import sys
from collections.abc import Sequence

from recur.cli.terminal import complain
from recur.errors import InvalidFile, ProviderFailed, RecurError

_ALLOCATIONS_BETWEEN_COLLECTIONS = (
    100_000  # at Python's 700, a big command spends a fifth of its time on them
)


def run_process() -> int:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # we were started with it closed
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # What could not be written is still buffered, and Python would complain of it on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or Python would search every imported module for garbage as it exits, a tenth of a command
    return status


def run(arguments: Sequence[str]) -> int:
    try:
        status = _invoke(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 1
    except Exception as error:
        if os.environ.get("RECUR_DEBUG") and not isinstance(error, OSError):
            raise
        _report_unexpected(error)
        return 1


def _invoke(arguments: Sequence[str]) -> int:
    from recur.cli.app import invoke  # here, so that Ctrl-C during the import is handled

    try:
        return invoke(arguments)
    except InvalidFile as error:
        for problem in error.problems:
            complain(str(problem))
        return error.exit_status
    except ProviderFailed as error:
        complain(error.cause, error.fix or "fix the provider's code, then run this again")
        return error.exit_status
    except RecurError as error:
        complain(error.cause, error.fix)
        return error.exit_status


def _report_unexpected(error: Exception) -> None:
    if isinstance(error, ImportError | PermissionError) and not os.access(sys.executable, os.X_OK):
        # Without colour, since rich can't be imported either.
        cause = f"this recur's Python can't be read by {account_name()}, who owns the state"
        fix = "use that user's own recur, or install one where every user can read it"
        print(f"error: {cause}\n  fix: {fix}", file=sys.stderr)
    elif isinstance(error, OSError):
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    else:
        complain(
            f"recur itself failed: {type(error).__name__}: {error}",
            "please report it, with the traceback that RECUR_DEBUG=1 shows",
        )


def account_name() -> str:
    """Of the user that this command runs as; its number, where it has no name."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())
