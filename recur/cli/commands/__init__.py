"""One module for each verb. Its `command` is a Typer function, whose docstring ends with examples."""
