"""Functions that lean on how an interpreter starts and ends. Each imports what it needs, as a job might."""

import os
import sys

kept = []


class Noisy:
    def __del__(self):
        print("finalised")


def left_open(name="effect"):
    file = open(name, "w")  # noqa: SIM115
    file.write("unflushed")
    return file


def buffered_output():
    print("out", end="")
    print("err", end="", file=sys.stderr)


def exit_handler():
    import atexit

    atexit.register(print, "first")
    atexit.register(lambda: kept.append(left_open()))


def late_thread():
    import threading
    import time

    threading.Thread(target=lambda: (time.sleep(0.05), print("late"))).start()


def daemon_thread():
    import threading

    threading.Thread(target=threading.Event().wait, daemon=True).start()
    kept.append(left_open())


def executor():
    from concurrent.futures import ThreadPoolExecutor

    ThreadPoolExecutor().submit(print, "submitted")


def file_in_a_global():
    kept.append(left_open())


def file_in_a_class():
    Noisy.file = left_open()


def file_in_another_module():
    os.kept = left_open()


def compressed_file():
    import gzip

    kept.append(gzip.GzipFile("effect", "w", mtime=0))
    kept[0].write(b"unflushed")


def finaliser():
    kept.append(Noisy())


def finaliser_in_another_module():
    sys.kept = Noisy()


def temporary_folder():
    import tempfile

    kept.append(tempfile.TemporaryDirectory(dir="."))


def log_file():
    import logging.handlers

    logging.root.addHandler(logging.handlers.MemoryHandler(9, target=logging.FileHandler("effect")))
    logging.warning("held back")


def finaliser_in_a_log_handler():
    import logging

    class Handler(logging.NullHandler):
        def __del__(self, write=os.write):
            write(1, b"finalised")

    if sys.version_info >= (3, 10):  # noqa: UP036 (3.9 never finalises it)
        logging.getLogger("job").addHandler(Handler())


def file_behind_a_patched_class():
    import socket

    socket.socket.connect = left_open  # and so all of this module's globals
    kept.append(left_open())


def file_behind_a_hook():
    import warnings

    warnings.showwarning = left_open
    kept.append(left_open())


def c_output():
    import ctypes

    ctypes.CDLL(None).printf(b"from C")


def replaced_stdout():
    print("before")
    sys.stdout = left_open()


def closed_stdout():
    sys.stdout.close()


def lost_output():
    print("lost")
    os.close(1)


def raises():
    file = left_open()
    try:
        {}["key"]
    except KeyError as error:
        raise ValueError(file.name) from error


def own_excepthook():
    sys.excepthook = lambda kind, *_: print("hooked", kind)
    raise ValueError


def exits_with_number():
    kept.append(left_open())
    sys.exit(3)


def exits_with_text():
    sys.exit("why")


def exits_with_nothing():
    sys.exit()


def main():
    return 5


async def coroutine():
    import asyncio

    await asyncio.sleep(0)
    sys.exit(6)


def pools():
    import multiprocessing

    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(abs, [-1]))
    multiprocessing.get_context("fork").Process(target=buffered_output).start()


def interrupted():
    import signal

    signal.raise_signal(signal.SIGINT)


def signals():
    import signal

    print(
        [signal.getsignal(number) for number in range(1, 32) if number != signal.SIGTERM],
        signal.set_wakeup_fd(-1),
    )
    print(signal.pthread_sigmask(signal.SIG_BLOCK, []), signal.getitimer(signal.ITIMER_REAL))


def surroundings():
    print(sys.argv, sys.path, sys.flags, sys.stdout.encoding, repr(sys.stdin.read()))
    os.system("ls /proc/self/fd")
    print(os.getsid(0) == os.getpid(), sys.modules["__main__"].__spec__)


def shadowed_module():
    import select

    print(select.ORIGIN)
