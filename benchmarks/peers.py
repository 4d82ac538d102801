"""The peers' virtualenv, kept apart so that they and recur share no libraries."""

import subprocess
import sys
import venv
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def install() -> Path:
    folder = Path(__file__).parents[1] / ".venv/peers"
    stamp, wanted = folder / "installed", REQUIREMENTS.read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing the peers into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        quietly = ["--quiet", "--disable-pip-version-check"]
        subprocess.run([folder / "bin/pip", "install", *quietly, "-r", REQUIREMENTS], check=True)
        stamp.write_text(wanted)
    return folder
