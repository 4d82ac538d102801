"""Each case is a generator of rows, which takes the `Bench`."""
