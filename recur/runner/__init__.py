"""The long-lived process, and the processes that it starts."""
