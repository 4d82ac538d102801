"""What a runner's process loads, which it holds for as long as it lives."""

import subprocess
import sys


def test_a_runner_starts_without_the_libraries_that_take_megabytes():
    script = "import sys, recur.runner.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "recur.runner.loop" in loaded
    assert not {"hashlib", "ssl", "typer", "rich", "yaml", "croniter"} & set(loaded)
