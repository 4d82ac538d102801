"""Running one command line, and turning whatever stops it into a message and an exit status."""

import io
import os
import signal
import sys
from collections.abc import Sequence

import typer

from recur.cli.app import app
from recur.cli.terminal import complain
from recur.errors import InvalidFile, RecurError


def run_process() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # What could not be written is still buffered, and Python would complain of it on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def run(arguments: Sequence[str]) -> int:
    try:
        status = typer.main.get_command(app).main(arguments or ["--help"], "recur", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except InvalidFile as error:
        for problem in error.problems:
            complain(str(problem))
        return error.exit_status
    except RecurError as error:
        complain(error.cause, error.fix)
        return error.exit_status
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        complain(error.format_message(), f"see `{usage.command_path if usage else 'recur'} --help`")
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
        return 1
    except Exception as error:
        if os.environ.get("RECUR_DEBUG"):
            raise
        complain(
            f"recur itself failed: {type(error).__name__}: {error}",
            "please report it, with the traceback that RECUR_DEBUG=1 shows",
        )
        return 1
