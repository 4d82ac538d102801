"""The file that `recur init` writes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recur.errors import Invalid
from recur.timing.wallclock import read_zone

_STARTER = """\
# yaml-language-server: $schema=recur.schema.json
# With the line above, editors complete and check this file. Write the schema beside it with:
#   recur schema > recur.schema.json
#
# After an edit, `recur validate` checks the file and `recur sync` applies it.
# `recur run` runs the schedules, and `recur status` shows how they are doing.

defaults:                         # for every entry below; an entry's own value wins
  timezone: {zone}
  # timeout: 1h                   # stop a run that hangs
  # notify: ${{ALERT_URL}}          # a webhook, told of the first failure and of the recovery

schedules:
  hello:
    every: minute
    first_run: now
    command: echo "hello from the slot at $RECUR_SLOT"

  # backup:
  #   cron: "30 3 * * *"          # the quotes matter when it starts with * or @
  #   command: ./backup.sh        # runs in this file's folder
  #   retry: 2

  # report:
  #   every: week
  #   days: [mon, thu]
  #   at: 09:00
  #   call: app.reports:send      # a Python function
  #   misfire: all                # after downtime, run each missed slot
"""


def starter_text(zone: str) -> str:
    return _STARTER.format(zone=zone)


def host_zone() -> str:
    """This machine's IANA zone, or UTC where it has no name."""
    for name in _zone_names():
        with suppress(Invalid):
            return read_zone(name.rpartition("zoneinfo/")[2].removeprefix("posix/"))
    return "UTC"


def _zone_names() -> Iterator[str]:
    if variable := os.environ.get("TZ", "").lstrip(":"):
        yield variable
    with suppress(OSError):
        yield os.readlink("/etc/localtime")
    yield os.path.realpath("/etc/localtime")
    with suppress(OSError):
        yield Path("/etc/timezone").read_text(errors="replace").strip()
