"""The peers' virtualenvs, kept apart so that they and recur share no libraries."""

import subprocess
import sys
import venv
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
AIRFLOW_REQUIREMENTS = Path(__file__).with_name("requirements-airflow.txt")


def install(name: str, requirements: Path) -> Path:
    folder = Path(__file__).parents[1] / ".venv" / name
    stamp, wanted = folder / "installed", requirements.read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {requirements.name} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        quietly = ["--quiet", "--disable-pip-version-check"]
        subprocess.run([folder / "bin/pip", "install", *quietly, "-r", requirements], check=True)
        stamp.write_text(wanted)
    return folder
