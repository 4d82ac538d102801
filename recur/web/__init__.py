"""The dashboard: pages rendered on the server, over the same actions and queries as the commands."""
