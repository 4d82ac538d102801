"""One function per verb, one transaction each: load, ask a rule, write, add the event."""
