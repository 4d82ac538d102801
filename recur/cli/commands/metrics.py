"""recur metrics"""

import sys
from typing import Annotated

import typer

from recur.cli import state
from recur.ops.reports.metrics import metrics, write_metrics


def command(
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Replace this file atomically, for node_exporter."
        ),
    ] = None,
) -> None:
    """Print the state as Prometheus metrics.

    Examples:
      recur metrics
      recur metrics --output /var/lib/prometheus/node-exporter/recur.prom
    """
    with state.opened() as session:
        text = metrics(session.db)
    if output is None or output == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        write_metrics(text, output)
