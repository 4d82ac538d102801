"""Turns other schedulers' files into schedules files that mean the same."""
