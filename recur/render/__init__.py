"""Typed results as text and as JSON, for the command line, the dashboard and the API."""
