"""The process that starts jobs and records their ends, and that outlives its runner."""
