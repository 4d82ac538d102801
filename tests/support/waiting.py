"""Waiting for a condition, never for a fixed time."""

import time


def eventually(condition, *, timeout=30, what=None):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or 'a condition'}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
