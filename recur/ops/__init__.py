"""One module for each verb, and one transaction for each call: load, ask a rule, write, add the event."""
