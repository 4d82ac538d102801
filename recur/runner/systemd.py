"""systemd's notify protocol: readiness, reloads and the watchdog."""

import os
import socket
import time
from contextlib import suppress


class Systemd:
    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.watchdog_seconds = int(microseconds) / 3e6 if microseconds.isdigit() and is_ours else None
        self._fed_at = 0.0
        self._is_stopping = False
        if self._address:
            # Opened now, so that running out of descriptors later can't starve the watchdog.
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            self._socket.setblocking(False)

    def ready(self) -> None:
        if not self._is_stopping:
            self._send("READY=1")

    def reloading(self) -> None:
        if not self._is_stopping:
            self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._is_stopping = True
        self._send("STOPPING=1")

    def extend_timeout(self, seconds: int) -> None:
        """Ask for at least so much more time to stop in."""
        self._send(f"EXTEND_TIMEOUT_USEC={seconds * 1_000_000}")

    def feed_watchdog(self) -> None:
        if self.watchdog_seconds and time.monotonic() - self._fed_at >= self.watchdog_seconds / 2:
            self._fed_at = time.monotonic()
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if self._address:
            address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
            with suppress(OSError):
                self._socket.sendto(message.encode(), address)
