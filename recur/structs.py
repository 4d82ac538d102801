"""Frozen data is held in msgspec's structs, which cost little to define, build, copy and decode."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

if TYPE_CHECKING:
    from dataclasses import replace as replace  # mypy checks the names and types of this one's changes
else:
    from msgspec.structs import replace as replace


class Stored(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A record that the state holds as JSON.

    Defaults are left out, so a new key changes nothing that is stored. A key that this version lacks is
    refused, where it would otherwise be dropped unseen.
    """


@cache
def defaults_of(record_type: type[Struct]) -> Mapping[str, object]:
    """By field. One that has no default is NODEFAULT."""
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in fields(record_type)
    }
