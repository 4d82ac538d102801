"""The `recur` command: parse, call ops, render."""

import gc


def main() -> int:
    # Nearly all that a command allocates lives until it exits, so looking for garbage is time lost.
    gc.set_threshold(500_000)
    from recur.cli.entry import run_process

    status = run_process()
    gc.freeze()
    return status
