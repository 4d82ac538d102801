"""When a schedule is due. Nothing here reads a clock or a database: `now` is an argument."""
