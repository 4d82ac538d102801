"""The life of a slot: placing cursors, and a runner's step from due slot to recorded end."""
