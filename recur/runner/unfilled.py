"""The variables in `notify` and `ping` URLs that have no value, found before an alert needs them."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

from recur.config.targets import VARIABLE
from recur.errors import RecurError
from recur.model.declared import Keys
from recur.model.recorded import Level
from recur.rules import merge
from recur.runner.environment import read_env_file
from recur.store import mentions
from recur.store.database import Database


def unfilled(jobs: Iterable[tuple[Keys, Keys]], environ: Mapping[str, str]) -> list[str]:
    """Each job comes as its shared keys, and those that a schedule lays over them."""
    read, found = cache(_readable_variables), set()
    for shared, own in jobs:
        job = merge.job_keys(shared, own, {}) if own else shared
        urls = [url for url in (*job.get("notify", ()), job.get("ping")) if isinstance(url, str)]
        for name in VARIABLE.findall(" ".join(urls)):
            files = [read(os.path.join(job.get("cwd", ""), path)) for path in job.get("env_file", ())]
            layers = [job.get("env", {}), *reversed(files), environ]
            if not next((layer[name] for layer in layers if name in layer), None):
                found.add(name)
    return sorted(found)


def warn_of_unfilled(db: Database, say: Callable[[str, str, Level], None]) -> None:
    if names := unfilled(mentions.of_variables(db), dict(os.environ)):
        listed = ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if names[10:] else "")
        fix = "set each in its job's `env_file`, or in the unit"
        say("alerts.unset", f"alerts and pings can't be sent without {listed}; {fix}", "warning")


def _readable_variables(path: str) -> dict[str, str]:
    with suppress(OSError, RecurError):
        return read_env_file(path)
    return {}
