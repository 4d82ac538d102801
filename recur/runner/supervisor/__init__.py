"""The process that starts jobs and records their ends, and that outlives its runner.

It runs under `python -I -S`, so this package imports only the standard library and, relatively, itself.
It does without `typing` and `dataclasses`, which would double its start-up time.
"""
