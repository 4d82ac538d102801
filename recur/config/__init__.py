"""The schedules file, and the flags that stand for its keys, read into the model."""
