"""Tokens, which let a program or a person use the dashboard and its HTTP API."""

from msgspec import Struct

from recur.model.event import Actor
from recur.model.timing import Instant


class Token(Struct, frozen=True, kw_only=True):
    name: str
    hash: str
    read_only: bool
    created: Instant
    created_by: str

    @property
    def actor(self) -> Actor:
        return Actor.user(f"{self.name} (token)")
