"""The `recur` command: parse, call an action or a query, render."""

import signal
import sys


def main() -> int:
    if sys.argv[1:2] == ["run"]:  # a reload may come before the imports are done; the runner unblocks it
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from recur.cli.entry import run_process

    return run_process()
