"""The Typer application, which builds only the verb that is asked for."""

import inspect
import os
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer
from typer._click import Command, Context, HelpFormatter
from typer._click.shell_completion import CompletionItem
from typer.core import TyperCommand, TyperGroup

from recur.cli.options import not_empty
from recur.cli.terminal import complain
from recur.cli.verbs import SECTIONS, VERBS, module_of
from recur.errors import Invalid, nearest

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def _sets(variable: str) -> Callable[[str | None], None]:
    """The flag is its variable under another name, so it works anywhere and reaches the runner."""

    def export(value: str | None) -> None:
        if given := not_empty(value):
            os.environ[variable] = given

    return export


Db = Annotated[
    str | None,
    typer.Option(
        metavar="PATH|URL",
        help="The state; or set RECUR_DB.",
        callback=_sets("RECUR_DB"),
        expose_value=False,
    ),
]
File = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="The schedules file; or set RECUR_FILE.",
        callback=_sets("RECUR_FILE"),
        expose_value=False,
    ),
]


def _places(db: Db = None, file: File = None) -> None:
    """The options that every verb takes."""


class _Verb(TyperCommand):
    def get_help(self, ctx: Context) -> str:
        """Without Typer's braces around arguments, or their Python types."""
        text = re.sub(r"\{([\w|]+)\}", r"\1", super().get_help(ctx))
        return re.sub(r"(?m)^(  \S+) <\S+>", lambda found: found[1].ljust(len(found[0])), text)


def _built(function: Callable[..., None], name: str = "") -> Command:
    text, *examples = re.split(r"\n+(?=Examples?:\n)", inspect.getdoc(function) or "")
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    # \b keeps the lines of the examples from being rewrapped.
    epilog = "\b\n" + examples[0] if examples else None
    single.command(name, cls=_Verb, help=text, epilog=epilog, context_settings=_SETTINGS)(function)
    return typer.main.get_command(single)


def load(verb: str) -> Command:
    command = _built(import_module(module_of(verb)).command, verb)
    command.params += _built(_places).params
    return command


class _Verbs(TyperGroup):
    def get_command(self, ctx: Context, cmd_name: str) -> Command | None:
        if cmd_name in VERBS:
            return load(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        close = nearest(cmd_name, VERBS)
        raise Invalid(
            f"there is no command named {cmd_name!r}",
            f"did you mean `recur {close}`?" if close else "`recur --help` lists them",
        )

    def format_commands(self, ctx: Context, formatter: HelpFormatter) -> None:
        for title, verbs in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{verb:11}", summary) for verb, summary in verbs.items()])

    def shell_complete(self, ctx: Context, incomplete: str) -> list[CompletionItem]:
        verbs = [CompletionItem(verb, help=VERBS[verb]) for verb in VERBS if verb.startswith(incomplete)]
        return verbs + super().shell_complete(ctx, incomplete)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("recur", version("recur-scheduler"))
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
]

app = typer.Typer(
    cls=_Verbs,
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
            _in_our_words(" ".join(error.format_message().split())),
            f"see `{usage.command_path if usage else 'recur'} --help`",
        )
        return error.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    return int(status or 0)


def _in_our_words(message: str) -> str:
    """Typer passes on what Pydantic says of a value."""
    message = message.replace("Value error, ", "").replace("Input should be", "it must be")
    return message.replace("a valid integer, unable to parse string as an integer", "a whole number")
