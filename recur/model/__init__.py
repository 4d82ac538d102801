"""recur's words as frozen values: what users declare, and what the state records."""
