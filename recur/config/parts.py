"""Readers of the file's compound values: `env`, `retry`, hooks and targets."""

from typing import Any

from recur.config.targets import check_ping, check_target
from recur.config.tree import Entries, Quoted, fold_key
from recur.config.values import is_none, read_command, read_trimmed
from recur.errors import Invalid
from recur.model.declared import Keys, Retry

_USUAL_RETRY = Retry()


def mapping(value: Any) -> Entries:
    """A key with nothing under it is an empty mapping."""
    if isinstance(value, Entries):
        return value
    if value and not is_none(value):
        raise Invalid(
            f"expected `key: value` lines, but found {'a list' if isinstance(value, list) else 'text'}",
            "indent them below it, with a space after each colon and no dash in front",
        )
    empty = Entries()
    empty.lines = {}
    return empty


def fold_keys(entries: Entries) -> Keys:
    spellings: dict[str, str] = {}
    for key in entries:
        earlier = spellings.setdefault(fold_key(key), key)
        if earlier != key:
            lines = f"lines {entries.lines[earlier]} and {entries.lines[key]}"
            raise Invalid(f"{earlier!r} and {key!r} are the same key, on {lines}", "remove one")
    return {folded: entries[key] for folded, key in spellings.items()}


def env_mapping(value: Any) -> Entries:
    variables = mapping(value)
    # In {KEY: ab,cd}, `cd` becomes a variable with no value. It is half a secret, so it is not named.
    for name, text in variables.items():
        if text == "" and not isinstance(text, Quoted):
            raise Invalid(
                f"a variable on line {variables.lines[name]} has no value",
                'write NAME: value, in quotes if it holds a comma or starts with # or &; "" is empty',
            )
    return variables


def retry_mapping(value: Any) -> Keys:
    return fold_keys(value) if isinstance(value, Entries) else {"times": value}


def lean_retry(retry: Keys) -> Keys:
    if not retry["times"]:
        return {}
    return {key: value for key, value in retry.items() if value != getattr(_USUAL_RETRY, key)}


def hook_mapping(value: Any) -> Keys:
    return fold_keys(value) if isinstance(value, Entries) else {"command": value}


def check_hook(hook: Keys) -> Keys:
    if hook.keys() not in ({"command"}, {"call"}, {"call", "args"}):
        raise Invalid(
            "a hook is one command or one call", "write a command, or {call: module:function, args: […]}"
        )
    return {key: value for key, value in hook.items() if value}


def read_target(value: Any) -> str | Keys:
    if not isinstance(value, Entries):
        check_target(url := read_trimmed(value))
        return url
    keys = fold_keys(value)
    if keys.keys() != {"command"}:
        raise Invalid(
            "a target is a URL or {command: …}", "quote a URL or a command that holds ': ' or a comma"
        )
    return {"command": read_command(keys["command"])}


def read_ping(value: Any) -> str:
    check_ping(url := read_trimmed(value))
    return url
