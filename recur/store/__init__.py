"""Every query, once. sqlite.py and postgres.py hold only what differs between the two."""
