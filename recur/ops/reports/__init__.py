"""Looks at the state. Nothing here writes."""
