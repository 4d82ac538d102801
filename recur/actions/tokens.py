"""Creating and revoking tokens."""

import secrets

from recur.config.values import read_name
from recur.errors import Refused
from recur.model.event import EventKind
from recur.model.token import Token
from recur.queries import find
from recur.queries.tokens import cookie_of, hash_of
from recur.session import transaction
from recur.store import tokens
from recur.store.unit_of_work import UnitOfWork


@transaction
def create_token(work: UnitOfWork, name: str, *, read_only: bool = False) -> tuple[Token, str]:
    """Returns the token and its secret, which is stored nowhere."""
    name = read_name(name)
    if any(token.name == name for token in tokens.every(work.db)):
        raise Refused(f"there is already a token named {name}", "choose another name, or revoke it first")
    secret = f"recur_{secrets.token_hex(24)}"  # the prefix lets a scanner find one that has leaked
    token = Token(
        name=name,
        hash=hash_of(cookie_of(secret)),
        read_only=read_only,
        created=work.now,
        created_by=work.actor.name,
    )
    tokens.TABLE.insert(work.db, [token])
    kind = "read-only token" if read_only else "token"
    work.emit(EventKind.TOKEN_CREATED, f"{kind} {name} created", name=name, read_only=read_only)
    return token, secret


@transaction
def revoke_token(work: UnitOfWork, name: str) -> Token:
    by_name = {token.name: token for token in tokens.every(work.db)}
    if name not in by_name:
        raise find.no_such("token", name, list(by_name), "`recur token list` lists them")
    tokens.TABLE.delete(work.db, [by_name[name]])
    work.emit(EventKind.TOKEN_REVOKED, f"token {name} revoked", name=name)
    return by_name[name]
