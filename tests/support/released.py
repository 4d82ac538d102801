"""The released recur, taken from git, for tests of an upgrade."""

import compileall
import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

COMMIT = "adc7c72"

_MAIN = "import sys; from recur.cli import main; sys.exit(main())"


class Released:
    def __init__(self, folder):
        """Skips the test if that commit is not at hand."""
        self.folder = folder
        archive = shutil.which("git") and subprocess.run(
            ["git", "archive", COMMIT, "recur"], cwd=Path(__file__).parents[2], capture_output=True
        )
        if not archive or archive.returncode:
            pytest.skip(f"needs git, and commit {COMMIT}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(folder, filter="data")
        compileall.compile_dir(folder, quiet=1)

    def start(self, recur, *arguments):
        """As `recur.start`, on the same state and in the same folder."""
        command = [sys.executable, "-P", "-c", _MAIN, *arguments]
        return recur.start(*command, env={"PYTHONPATH": str(self.folder)}, executable="env")

    def run(self, recur, *arguments):
        """Returns what it printed."""
        process = self.start(recur, *arguments)
        assert process.wait(60) == 0, process.log.read_text()
        return process.log.read_text()
