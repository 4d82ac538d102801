"""Starting processes and learning how they ended. Nothing here knows of the state."""
