"""Which tokens there are, and whose a secret is.

A token's secret is hashed once to give a browser's cookie, and again to give what is stored. So a cookie
is no bearer token, and a copy of the state opens nothing. Secrets are random, so they need no salt.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from recur.model.token import Token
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


def cookie_of(secret: str) -> str:
    return _hashed(secret)


def hash_of(cookie: str) -> str:
    return _hashed(cookie)


def _hashed(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
