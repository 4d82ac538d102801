"""A Python job that only records when it began."""

import time


def record() -> None:
    now = time.time()
    with open("starts", "ab") as starts:
        starts.write(b"%f\n" % now)
