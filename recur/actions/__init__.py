"""What people and applications do to the state. Each action is one transaction, and returns typed data."""
