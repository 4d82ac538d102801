"""Every query, once, in a file for each table. sqlite.py and postgres.py hold only what differs."""
