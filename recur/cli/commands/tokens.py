"""recur token: create, list and revoke tokens."""

from collections.abc import Iterator
from typing import Annotated

import typer

from recur.actions.tokens import create_token, revoke_token
from recur.cli import state
from recur.cli.options import Json, choice
from recur.cli.terminal import note, print_blocks, print_json, say
from recur.errors import Invalid
from recur.model.timing import Instant
from recur.queries.tokens import TokenRecord, list_tokens, token_record
from recur.render.blocks import Block, Column, TableBlock
from recur.render.words import ago
from recur.session import Session


def command(
    action: Annotated[
        str,
        typer.Argument(
            metavar="ACTION", parser=choice(["create", "list", "revoke"]), help="create, list or revoke."
        ),
    ],
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The token's name, which events give as the actor.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Create one that sees everything, and changes nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create, list or revoke the tokens that open the dashboard and its HTTP API.

    A token is printed once, and only its hash is kept. Revoking it also signs its browsers out.

    Examples:
      recur token create billing-app
      recur token create prometheus --read-only
      recur token list
      recur token revoke billing-app
    """
    if read_only and action != "create":
        raise Invalid(f"--read-only has no meaning for {action}", "leave it out")
    if action == "list" and name is not None:
        raise Invalid("list takes no name", "leave it out")
    if action != "list" and name is None:
        raise Invalid("the token needs a name", f"`recur token {action} NAME`")
    with state.opened() as session:
        if name is None:
            _list(session, as_json=as_json)
        elif action == "create":
            _create(session, name, read_only=read_only, as_json=as_json)
        else:
            _revoke(session, name, as_json=as_json)


def _create(session: Session, name: str, *, read_only: bool, as_json: bool) -> None:
    token, secret = create_token(session, name, read_only=read_only)
    if as_json:
        print_json({"name": token.name, "token": secret})
    else:
        may = "see your jobs and their output" if read_only else "run your jobs"
        note(f"This is shown only once. Whoever has it can {may}:")
        say(secret)


def _revoke(session: Session, name: str, *, as_json: bool) -> None:
    token = revoke_token(session, name)
    if as_json:
        print_json(token_record(token))
    else:
        say(f"The token {token.name} is revoked.")


def _list(session: Session, *, as_json: bool) -> None:
    tokens = list_tokens(session.db)
    if as_json:
        print_json(tokens)
    else:
        print_blocks(_token_blocks(tokens, session.db.now()))


def _token_blocks(tokens: list[TokenRecord], now: Instant) -> Iterator[Block]:
    if not tokens:
        yield "There are no tokens. `recur token create NAME` makes one."
        return
    yield TableBlock(
        [Column("NAME"), Column("ACCESS"), Column("CREATED"), Column("BY")],
        [
            [
                token.name,
                "read-only" if token.read_only else "full",
                ago(token.created, now),
                token.created_by,
            ]
            for token in tokens
        ],
    )
