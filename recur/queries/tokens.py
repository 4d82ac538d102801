"""Which tokens there are, and whose a secret is."""

from dataclasses import dataclass
from datetime import UTC, datetime

from recur.model.token import Token, cookie_of, hash_of
from recur.store import tokens
from recur.store.database import Database


@dataclass(frozen=True, kw_only=True)
class TokenRecord:
    name: str
    read_only: bool
    created: datetime
    created_by: str


def token_record(token: Token) -> TokenRecord:
    return TokenRecord(
        name=token.name,
        read_only=token.read_only,
        created=datetime.fromtimestamp(token.created, UTC),
        created_by=token.created_by,
    )


def list_tokens(db: Database) -> list[TokenRecord]:
    return list(map(token_record, tokens.every(db)))


def token_with_secret(db: Database, secret: str) -> Token | None:
    return token_with_cookie(db, cookie_of(secret))


def token_with_cookie(db: Database, cookie: str) -> Token | None:
    return tokens.with_hash(db, hash_of(cookie))
