"""The dashboard: pages rendered on the server, over the same ops as the commands."""
