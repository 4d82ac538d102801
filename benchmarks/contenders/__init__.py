"""One adapter for each scheduler. Its docstring says what that scheduler was given."""
