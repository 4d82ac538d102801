"""A job's targets, each with what it takes to send there. Alerts to equal addresses go together."""

import json
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from recur.config.targets import mask
from recur.errors import Refused
from recur.model.declared import Job, Keys
from recur.ops.shared import roster
from recur.store.database import Database


class Address(NamedTuple):
    target: Keys  # {"url": …} or {"command": …}
    context: Keys  # job keys
    channel: str

    @property
    def label(self) -> str:
        return mask(self.target.get("url") or (self.target if "command" in self.target else ""))


def of_notify(job: Job, shared_env: Mapping[str, str]) -> list[Address]:
    """`shared_env` is the job's `env` before a schedule laid its own over it."""
    found = (
        _of_url(job, target, "notify") if isinstance(target, str) else _of_command(job, target, shared_env)
        for target in job.notify
    )
    return list({address.channel: address for address in found}.values())


def of_ping(job: Job) -> list[Address]:
    return [_of_url(job, job.ping, "ping")] if job.ping else []


def users(db: Database, name: str | None, *, pings: bool) -> list[tuple[Address, list[str]]]:
    """The distinct addresses of one schedule or job, or of all, each with the names of those that use it."""
    found: dict[str, tuple[Address, list[str]]] = {}
    for one in roster.everything(db) if name is None else [roster.named(db, name)]:
        try:
            job = one.job()
        except Refused:
            if name:
                raise
            continue  # one that is broken must not keep the rest from being tested
        for address in of_ping(job) if pings else of_notify(job, (one.shared_keys or {}).get("env", {})):
            found.setdefault(address.channel, (address, []))[1].append(one.name)
    return list(found.values())


def _of_url(job: Job, url: str, use: str) -> Address:
    named = _named_in(url)
    env = {name: job.env[name] for name in sorted(named & job.env.keys())}
    env_files = _env_files(job)
    channel = _digest(use, url, env, env_files if named - env.keys() else [])
    return Address({"url": url}, {"env": env, "env_file": env_files}, channel)


def _of_command(job: Job, target: Keys, shared_env: Mapping[str, str]) -> Address:
    # With a variable for each tenant, no two alerts could share a message.
    named = _named_in(str(target["command"])) & job.env.keys()
    env = {**shared_env, **{name: job.env[name] for name in named}}
    context = {"cwd": job.cwd, "shell": job.shell, "user": job.user, "env": env, "env_file": _env_files(job)}
    return Address(target, context, _digest(target, context))


def _named_in(text: str) -> set[str]:
    return set(re.findall(r"\$\{?(\w+)", text))


def _env_files(job: Job) -> list[str]:
    return [os.path.join(job.cwd, path) for path in job.env_file]


def _digest(*parts: object) -> str:
    from hashlib import blake2s

    return blake2s(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()
