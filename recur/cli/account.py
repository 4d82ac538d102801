"""The account that this command runs under."""

import os
import pwd


def account_name() -> str:
    """Its number, where it has no name."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())
