"""The icon of each state. Each has a shape of its own, so that none depends on colour."""

from functools import cache

from markupsafe import Markup

_STROKES = {
    "succeeded": "M3.5 8.5l3 3 6-7",
    "failed": "M4 4l8 8M12 4l-8 8",
    "trouble": "M8 2l6.5 11.5h-13zM8 6.5v2.5M8 11.3v0",
    "running": "M8 2.5a5.5 5.5 0 1 1-5.5 5.5M8 7.5a.5.5 0 1 1-.01 0",
    "pending": "M8 2.5a5.5 5.5 0 1 1-.01 0M8 5v3l2 1.5",
    "paused": "M5.5 4v8M10.5 4v8",
    "blackout": "M13.5 9.5a5.5 5.5 0 1 1-7-7 4.5 4.5 0 0 0 7 7z",
    "disabled": "M8 2.5a5.5 5.5 0 1 1-.01 0M5.5 8h5",
    "skipped": "M3.5 4l4 4-4 4M8.5 4l4 4-4 4",
    "cancelled": "M8 2.5a5.5 5.5 0 1 1-.01 0M4.2 11.8l7.6-7.6",
    "blocked": "M8 2.5a5.5 5.5 0 1 1-.01 0M5 8h6",
    "finished": "M4 4h8v8h-8z",
    "removed": "M3.5 8h9",
    "active": "M8 6.5a1.5 1.5 0 1 1-.01 0M8 8v0",
}
_ICON = Markup('<svg class="icon {}" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>')


@cache
def icon(kind: str) -> Markup:
    """A kind with no icon of its own is trouble."""
    return _ICON.format(kind, _STROKES.get(kind, _STROKES["trouble"]))
