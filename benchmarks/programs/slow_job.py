"""The same job, behind an import that takes a second."""

import time

from quick_job import record  # type: ignore[import-not-found]

__all__ = ["record"]

time.sleep(1)
