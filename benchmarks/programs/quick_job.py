"""A Python job that only records when it began."""

import time


def record(number: int = 0) -> None:
    """`number` tells one-offs apart, so that they don't wait for each other."""
    now = time.time()
    with open("starts", "ab") as starts:
        starts.write(b"%f\n" % now)
