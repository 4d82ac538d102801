"""A scheduler that accounts for every slot: it ran once, or recur says why not."""
