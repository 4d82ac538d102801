"""Tokens, which let a program or a person use the dashboard and its HTTP API.

A token's secret is hashed once to give a browser's cookie, and again to give what is stored. So a cookie
is no bearer token, and a copy of the state opens nothing. Secrets are random, so they need no salt.
"""

from hashlib import sha256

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


def cookie_of(secret: str) -> str:
    return _hashed(secret)


def hash_of(cookie: str) -> str:
    return _hashed(cookie)


def _hashed(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
