"""The messages between a supervisor and a fork server. Both sides load this module.

They have a fixed size and hold only numbers, because the server may belong to a less trusted user.
A call's own answer is bounded text.
"""

import enum
import struct

REQUEST = struct.Struct("d")
"""The uptime as of which the server's code must be current. With two descriptors, it asks for a fork."""

REPORT = struct.Struct("iiiQ")
"""A ServerReport, a pid, a number, and microseconds of CPU time."""

RETURNED, RAISED = b"=", b"!"
"""The first byte of a call's answer. Its result as JSON follows, or its exception."""

LONGEST_ANSWER_BYTES = 65536


class ServerReport(enum.IntEnum):
    READY = 1  # the preload is done
    STALE = 2  # it will fork no more: a file that it loaded has changed, or a child has its sockets
    FORKED = 3  # the child's pid; or 0, and the errno
    EXITED = 4  # the child's pid, and its exit code, which is negative after a signal
    REAPED = 5  # follows EXITED: the child's pid, its peak memory in KiB, and its CPU time
