"""The Typer application, which builds only the command that is asked for."""

import inspect
import os
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from recur.cli.commands import COMMANDS, SECTIONS
from recur.cli.options import not_empty
from recur.cli.terminal import complain
from recur.errors import Invalid, RecurError, nearest
from recur.render.words import flag_of, with_flags
from recur.version import __version__
from recur.wording import DB_FLAG_VARIABLE

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def _exports(variable: str) -> Callable[[str | None], None]:
    """The flag only sets its variable, so it works anywhere on the line and reaches the runner."""

    def export(value: str | None) -> None:
        if given := not_empty(value):
            os.environ[variable] = given

    return export


def _export_db(value: str | None) -> None:
    """Commands that are printed from here on name this state too."""
    _exports("RECUR_DB")(value)
    if value:
        os.environ[DB_FLAG_VARIABLE] = _public_location(value)


def _public_location(location: str) -> str:
    if "://" not in location:
        return os.path.abspath(os.path.expanduser(location))
    from recur.process.environment import without_password  # slow to import

    return without_password(location)


Db = Annotated[
    str | None,
    typer.Option(
        metavar="PATH|URL",
        help="The state; or set RECUR_DB.",
        callback=_export_db,
        expose_value=False,
    ),
]
File = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="The schedules file; or set RECUR_FILE.",
        callback=_exports("RECUR_FILE"),
        expose_value=False,
    ),
]


def _shared_options(db: Db = None, file: File = None) -> None:
    """Every command takes these."""


# Typer does not export the types of a context, a formatter or a command, so the overrides here take Any.
class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """Without Typer's braces around arguments, or their Python types."""
        text = re.sub(r"\{([\w|]+)\}", r"\1", super().get_help(ctx))
        return re.sub(r"(?m)^(  \S+) <\S+>", lambda match: match[1].ljust(len(match[0])), text)

    def invoke(self, ctx: Any) -> Any:
        """Messages name options in backticks. Those that this command has are spelt as its flags."""
        try:
            return super().invoke(ctx)
        except RecurError as error:
            flags = [flag for parameter in self.params for flag in parameter.opts if flag.startswith("--")]
            options = {flag.removeprefix("--").replace("-", "_") for flag in flags}
            error.cause, error.fix = with_flags(error.cause, options), with_flags(error.fix, options)
            key = error.key if isinstance(error, Invalid) else None
            if key and key in options and flag_of(key) not in error.cause:
                error.cause = f"{flag_of(key)}: {error.cause}"
            raise


def _build(function: Callable[..., None], name: str = "") -> Any:
    text, *examples = re.split(r"\n+(?=Examples?:\n)", inspect.getdoc(function) or "")
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    # \b keeps the lines of the examples from being rewrapped.
    epilog = "\b\n" + examples[0] if examples else None
    single.command(name, cls=_Command, help=text, epilog=epilog, context_settings=_SETTINGS)(function)
    return typer.main.get_command(single)


def load(name: str) -> Any:
    module, _, function = COMMANDS[name].function.partition(":")
    command = _build(getattr(import_module(f"recur.cli.commands.{module}"), function), name)
    command.params += _build(_shared_options).params
    return command


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS:
            return load(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        close = nearest(cmd_name, COMMANDS)
        raise Invalid(
            f"there is no command named {cmd_name!r}",
            f"did you mean `recur {close}`?" if close else "`recur --help` lists them",
        )

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:11}", command.summary) for name, command in commands.items()])


def _print_version(wanted: bool) -> None:
    if wanted:
        print("recur", __version__)
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
]

app = typer.Typer(
    cls=_LazyGroup,
    rich_markup_mode=None,
    context_settings=_SETTINGS,
    epilog="Start with `recur init`, then `recur run`. `recur COMMAND --help` has examples.",
)


@app.callback()
def _recur(db: Db = None, file: File = None, version: Version = False) -> None:
    """A scheduler that accounts for every slot: it ran once, or recur says why not."""


def invoke(arguments: Sequence[str]) -> int:
    try:
        status = typer.main.get_command(app).main(arguments or ["--help"], "recur", standalone_mode=False)
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        complain(
            " ".join(error.format_message().split()),
            f"see `{usage.command_path if usage else 'recur'} --help`",
        )
        return error.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    return int(status or 0)
