"""Where a job's alerts and pings go. Those that would reach one receiver share a channel."""

import json
import os
import re
from collections.abc import Mapping

from recur.model.alert import Address
from recur.model.codec import to_json
from recur.model.job import CommandTarget, Job
from recur.structs import replace


def of_notify(job: Job, shared_env: Mapping[str, str]) -> dict[str, Address]:
    """By channel. `shared_env` is the job's `env` before a schedule laid its own over it."""
    return dict(
        _of_url(job, target, "notify") if isinstance(target, str) else _of_command(job, target, shared_env)
        for target in job.notify
    )


def of_ping(job: Job) -> dict[str, Address]:
    return dict([_of_url(job, job.ping, "ping")] if job.ping else [])


def for_the_rest(channel: str, address: Address, reached: tuple[str, ...]) -> tuple[str, Address]:
    """Of a target's recipients. They get a channel of their own, so that the others don't wait for them."""
    return f"{channel.partition('/')[0]}/{digest(reached)}", replace(address, reached=reached)


def _of_url(job: Job, url: str, use: str) -> tuple[str, Address]:
    variables = _variables_in(url)
    env = {name: job.env[name] for name in sorted(variables & job.env.keys())}
    address = Address(target=url, env=env, env_file=_env_files(job))
    return digest(use, url, env, address.env_file if variables - env.keys() else ()), address


def _of_command(job: Job, target: CommandTarget, shared_env: Mapping[str, str]) -> tuple[str, Address]:
    # Only the schedule's variables that the command names, or no two tenants' alerts could share a message.
    variables = _variables_in(str(target.command)) & job.env.keys()
    env = {**shared_env, **{name: job.env[name] for name in variables}}
    address = Address(
        target=target, env=env, env_file=_env_files(job), cwd=job.cwd, shell=job.shell, user=job.user
    )
    return digest(address), address


def _variables_in(text: str) -> set[str]:
    return set(re.findall(r"\$\{?(\w+)", text))


def _env_files(job: Job) -> tuple[str, ...]:
    return tuple(os.path.join(job.cwd, path) for path in job.env_file)


def digest(*parts: object) -> str:
    from hashlib import blake2s  # it loads OpenSSL, which a runner with no targets can do without

    return blake2s(json.dumps(to_json(parts), sort_keys=True).encode(), digest_size=12).hexdigest()
