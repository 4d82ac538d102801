"""The `recur` command: parse, call ops, render."""

import gc
import signal
import sys


def main() -> int:
    if sys.argv[1:2] == ["run"]:  # a reload may come before the imports are done; the runner unblocks it
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    # Nearly all that a command allocates lives until it exits, so looking for garbage is time lost.
    gc.set_threshold(500_000)
    from recur.cli.entry import run_process

    status = run_process()
    gc.freeze()
    return status
