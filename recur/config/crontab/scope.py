"""The variables in force at a line of a crontab, and the keys that they come to."""

import os
import shlex
from collections.abc import Iterator

from recur.config.values import read_count, read_variable
from recur.errors import Invalid
from recur.model.declared import Keys
from recur.timing.keys import read_key

Note = tuple[str, str]

_MAIL_SETTINGS = ("MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")


class Scope:
    def __init__(self, zone: str) -> None:
        self.env = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
        self.zone: str | None = zone  # None under a CRON_TZ that names no zone
        self._host_zone = zone
        self._jitter: str | None = None

    def set(self, name: str, value: str) -> Iterator[Note]:
        """Yields each way in which the result differs from cron's. Raises Invalid if there is none."""
        read_variable(name)
        if name == "LOGNAME":
            raise Invalid("cron lets no crontab set LOGNAME", "remove the line")
        if name in ("SHELL", "HOME") and not os.path.isabs(value):
            raise Invalid(
                f"{name} is not an absolute path", "write it in full: cron expands nothing in a value"
            )
        if name == "CRON_TZ":
            self.zone = None
            self.zone = read_key("timezone", value) if value else self._host_zone
            yield "CRON_TZ became `timezone`, but Debian's cron ignores it", "if yours did, remove that key"
        elif name == "RANDOM_DELAY":
            minutes = read_count(value, least=0)
            self._jitter = f"{min(minutes, 1440)}m" if minutes else None
            yield "RANDOM_DELAY became `jitter`, which gives each schedule one fixed offset", ""
        elif name == "MAILTO" and value:
            yield (
                "MAILTO now gets failures and recoveries, not each run's output",
                "see output with `recur logs`",
            )
        elif name in _MAIL_SETTINGS:
            yield f"{name} has no effect on recur's alerts", "add the header to the `notify` command"
        elif name != "MAILTO" and ("$" in value or value.startswith("~")):
            yield f"as under cron, the $ or ~ in {name} is not expanded", "write the value in full"
        self.env[name] = value

    def keys(self, owner: Keys) -> Keys:
        keys = {"timezone": self.zone, "shell": shlex.quote(self.env["SHELL"]), **owner}
        keys |= {"overlap": "concurrent", "misfire": "skip", "env": dict(self.env)}
        if "HOME" in self.env:
            keys["cwd"] = self.env["HOME"]
        if self._jitter:
            keys["jitter"] = self._jitter
        if recipients := self.env.get("MAILTO", "").replace(",", " ").split():
            # cron mails through sendmail, so it is the one mailer that is sure to be there.
            script = '{ printf "Subject: recur alert\\n\\n"; cat; } | /usr/sbin/sendmail -i -- "$@"'
            keys["notify"] = {"command": ["/bin/sh", "-c", script, "sh", *recipients]}
        return keys
