"""recur run"""

from typing import Annotated

import typer

from recur.cli.options import Queues
from recur.cli.starting import start
from recur.runner.options import OnStop, ShownLog


def command(
    once: Annotated[bool, typer.Option("--once", help="Do what is due, wait for it, and exit.")] = False,
    no_sync: Annotated[
        bool, typer.Option("--no-sync", help="Run what is stored, without reading the file first.")
    ] = False,
    queue: Queues = None,
    on_stop: Annotated[
        OnStop,
        typer.Option(
            metavar="wait|leave|kill",
            case_sensitive=False,
            help="On SIGTERM or Ctrl-C: wait for jobs, leave them running, or kill them.",
        ),
    ] = "wait",
    log_format: Annotated[
        ShownLog,
        typer.Option(metavar="text|json", case_sensitive=False, help="One line for each event."),
    ] = "text",
) -> None:
    """Sync the file, then run the schedules until stopped. SIGHUP syncs again.

    If the file is refused, what is stored runs all the same; --once then exits as `sync` would.

    Examples:
      recur run
      recur run --queue heavy --log-format json
    """
    start(once=once, no_sync=no_sync, queue=queue, on_stop=on_stop, log_format=log_format)
