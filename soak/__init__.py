"""Real runners under random faults, judged by what their jobs wrote. Run it with `python -m soak`."""
