"""What every op is made of: the transaction, the session, and finding and wording things."""
