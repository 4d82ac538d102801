"""Turns a crontab into a schedules file that means the same."""

from recur.config.crontab.convert import Imported, import_crontab

__all__ = ["Imported", "import_crontab"]
