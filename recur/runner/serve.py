"""What a process does once it is a runner, from taking its signals to its exit status."""

import gc
import os
import sys
from functools import partial

from recur.errors import RecurError
from recur.runner import signals
from recur.runner.arrival import arrive
from recur.runner.log import Log
from recur.runner.loop import Loop
from recur.runner.options import Options
from recur.runner.outage import patiently
from recur.store.location import locate


def serve(options: Options) -> int:
    gc.freeze()
    gc.set_threshold(20_000)  # a batch makes many short-lived records, and hardly any cycles
    signals.hold()
    if os.getpid() == 1:
        signals.serve_as_init()
    _fill_standard_descriptors()
    log = Log(options.log_format)
    try:
        attempt = partial(arrive, locate(), os.urandom(6).hex(), options, log)
        os.chdir("/")  # or a deploy could delete the folder from under us
        Loop(attempt() if options.once else patiently(attempt, log), options, log).run()
    except RecurError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    finally:
        log.flush(patience=1)
    return options.exit_status


def _fill_standard_descriptors() -> None:
    """Were one closed, a file of ours would take its number, and the log would be written into that."""
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
