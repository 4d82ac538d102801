"""How much a schedules file may hold, counted together with the files that it includes."""

MAX_BYTES = 64_000_000
MAX_SCHEDULES = 200_000
MAX_VALUES = 5_000_000
MAX_DEPTH = 32
MAX_ITEMS = 10_000  # in a list of dates, targets, paths or modules
MAX_PROBLEMS = 500
