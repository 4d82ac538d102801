"""Tokens, by name and by hash."""

from recur.model.token import Token
from recur.store.database import Database
from recur.store.table import Table

TABLE = Table("tokens", Token)


def every(db: Database) -> list[Token]:
    return TABLE.select(db, "ORDER BY name")


def with_hash(db: Database, hashed: str) -> Token | None:
    return TABLE.first(db, "WHERE hash = ?", [hashed])
