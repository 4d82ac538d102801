"""Linux's ioprio_set(2), which neither Python nor the C library wraps."""

import errno
import os
import sys
from collections.abc import Callable

from recur.model.limits import IoPriority

_WHO_PROCESS = 1
_BEST_EFFORT, _IDLE = 2 << 13, 3 << 13
_VALUES = {
    IoPriority.HIGH: _BEST_EFFORT | 0,
    IoPriority.NORMAL: _BEST_EFFORT | 4,
    IoPriority.LOW: _BEST_EFFORT | 7,
    IoPriority.IDLE: _IDLE,
}
# By the kernel's machine: the call's number for a 32-bit program, and for a 64-bit one.
_SYSCALLS = {
    **dict.fromkeys(("x86_64", "i686"), (289, 251)),
    **dict.fromkeys(("aarch64", "armv6l", "armv7l", "armv8l"), (314, 30)),
    **dict.fromkeys(("riscv64", "loongarch64"), (30, 30)),
    **dict.fromkeys(("ppc64", "ppc64le"), (273, 273)),
    "s390x": (282, 282),
}


def setter(priority: IoPriority) -> Callable[[], None]:
    """A function that gives its caller the priority, or raises OSError. It is safe to call after a fork."""
    numbers = _SYSCALLS.get(os.uname().machine)
    try:
        import ctypes  # some builds of Python lack it
    except ImportError:
        return _refuse
    if sys.platform != "linux" or not numbers:
        return _refuse
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    arguments = (numbers[sys.maxsize > 2**32], _WHO_PROCESS, 0, _VALUES[priority])

    def set_priority() -> None:
        if syscall(*map(ctypes.c_long, arguments)):
            raise OSError(ctypes.get_errno(), "ioprio_set")

    return set_priority


def _refuse() -> None:
    raise OSError(errno.ENOSYS, "ioprio_set")
