"""How much a schedules file may hold, counted together with the files that it includes."""

MAX_BYTES = 64_000_000
MAX_SCHEDULES = 200_000
MAX_VALUES = 5_000_000
MAX_DEPTH = 32
MAX_ITEMS = 10_000  # in a list of dates, targets, paths or modules
MAX_PROBLEMS = 500

TOO_DEEP = (f"nested deeper than the limit of {MAX_DEPTH} levels", "flatten it")
TOO_MANY_SCHEDULES = (
    f"more than the limit of {MAX_SCHEDULES:,} schedules (or entries in one mapping)",
    "share them out among several states, each with its own --db",
)
