"""The version of recur, for the package and for what runs without reading its metadata."""

__version__ = "0.2.0.dev0"
