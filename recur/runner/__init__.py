"""The long-lived process that steps the engine and starts what it claims."""
