"""The HTTP API, which `recur dashboard` serves: the commands' actions and records, for programs."""
