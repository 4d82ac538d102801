"""Programs that the benchmarks start, and modules that their jobs import."""
