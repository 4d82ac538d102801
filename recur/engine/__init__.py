"""The life of a slot, from due to its recorded end. Nothing here starts a process or reads a clock."""
