"""A runner's process, from its first signal mask to its exit status."""

import os
import signal
import sys
from functools import partial

from recur.errors import RecurError
from recur.process.system import RUNNER_NAME, set_process_name, signal_process
from recur.runner.log import Log
from recur.runner.loop import Loop
from recur.runner.options import Options
from recur.runner.startup import register, retry_until_available, with_room
from recur.runner.wakeup import HANDLED_SIGNALS, block_signals
from recur.store.location import locate


def main(options: Options) -> int:
    block_signals()
    if os.getpid() == 1:
        _fork_from_init()
    _open_standard_descriptors()
    set_process_name(RUNNER_NAME)
    log = Log(options.log_format)
    try:
        start = partial(register, locate(), os.urandom(6).hex(), options, log)
        os.chdir("/")  # a deploy may delete the folder that we were started in
        registration = with_room(start) if options.once else retry_until_available(start, log)
        Loop(registration, options, log).run()
    except RecurError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    finally:
        log.flush(timeout=1)
    return options.exit_status


def _open_standard_descriptors() -> None:
    """If one were closed, a file of ours would take its number, and the log would be written into that."""
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)


def _fork_from_init() -> None:
    """Returns in a child. Process 1 stays behind, to forward signals and to reap orphans."""
    runner = os.fork()
    if not runner:
        os.setpgid(0, 0)  # so that a Ctrl-C reaches it once, through process 1
        return
    set_process_name("recur-init")
    for number in HANDLED_SIGNALS:
        signal.signal(number, lambda received, _: signal_process(runner, received))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
    while True:
        pid, status = os.wait()
        if pid == runner:
            code = os.waitstatus_to_exitcode(status)
            sys.exit(code if code >= 0 else 128 - code)
