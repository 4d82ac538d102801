"""The error for a missing extra, with the command that adds it to this copy of recur."""

import os
import sys

from recur.errors import Invalid, Pasteable

_DISTRIBUTION = "recur-scheduler"


def missing_extra(extra: str, needed_for: str) -> Invalid:
    import shlex
    from importlib.metadata import requires
    from importlib.util import find_spec

    requirements = (line.partition(";") for line in requires(_DISTRIBUTION) or ())
    packages = [name.strip() for name, _, marker in requirements if extra in shlex.split(marker)]
    if os.path.exists(receipt := os.path.join(sys.prefix, "uv-receipt.toml")):
        command = _as_uv_tool(extra, receipt)
    elif os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        command = ["pipx", "inject", os.path.basename(sys.prefix), *packages]
    elif find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install", *packages]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable, *packages]
    return Invalid(
        f"{needed_for} needs the `{extra}` extra, which is not installed", Pasteable(shlex.join(command))
    )


def _as_uv_tool(extra: str, receipt: str) -> list[str]:
    """uv rebuilds a tool from its receipt at each upgrade, so the extra must go in that."""
    import json
    import tomllib
    from importlib.metadata import distribution

    with open(receipt, "rb") as file:
        extras = [*tomllib.load(file)["tool"]["requirements"][0].get("extras", ()), extra]
    origin = json.loads(distribution(_DISTRIBUTION).read_text("direct_url.json") or "{}")
    source = f" @ {'git+' if 'vcs_info' in origin else ''}{origin['url']}" if origin else ""
    python = "{}.{}".format(*sys.version_info)
    return ["uv", "tool", "install", "--python", python, f"{_DISTRIBUTION}[{','.join(extras)}]{source}"]
