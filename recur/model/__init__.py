"""recur's data, as frozen records: what users declare, and what the state records."""
