"""recur init"""

import os

from recur.cli import schedules_file
from recur.cli.options import Json
from recur.cli.terminal import print_json, say
from recur.config.starter import host_zone, starter_text
from recur.errors import Refused


def command(as_json: Json = False) -> None:
    """Write a commented starter file in the current folder, with this machine's time zone.

    Examples:
      recur init
      recur init --file ~/.config/recur/schedules.yaml
    """
    path = (
        schedules_file.given() or schedules_file.in_folder(".") or schedules_file.absolute("schedules.yaml")
    )
    zone = host_zone()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(starter_text(zone))
    except FileExistsError:
        raise Refused(f"{path} already exists", "edit it, or give another path with --file") from None
    if as_json:
        print_json({"path": path, "timezone": zone})
    else:
        say(f"Wrote {path}, in the zone {zone}.\nEdit it, then start its schedules with `recur run`.")
