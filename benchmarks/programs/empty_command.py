"""A Typer command that does nothing."""

import typer

typer.run(lambda: None)
