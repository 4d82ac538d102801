"""One request, with the state that it looks at."""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recur.errors import Invalid
from recur.ops.shared.session import Session
from recur.web.rendering import render, url
from recur.web.site import Site

_MOST_NOTICES = 100


class Notice(NamedTuple):
    """What became of an action."""

    text: str
    fix: str = ""
    refused: bool = False
    run: int | None = None


class Notices:
    """Kept here between an action and the page that follows, so that no link can put words on a page."""

    def __init__(self) -> None:
        self._kept: dict[str, Notice] = {}

    def keep(self, notice: Notice) -> str:
        key = secrets.token_hex(4)
        self._kept[key] = notice
        for old in list(self._kept)[:-_MOST_NOTICES]:
            self._kept.pop(old, None)
        return key

    def take(self, key: str) -> Notice | None:
        return self._kept.pop(key, None)


class Visit:
    def __init__(self, request: Request, site: Site, session: Session, notices: Notices) -> None:
        self.request = request
        self.site = site
        self.session = session
        self.db = session.db
        self._notices = notices

    @property
    def given(self) -> Mapping[str, str]:
        """The form of a POST, or else the query."""
        return self.request.state.form if self.request.method == "POST" else self.request.query_params

    def number(self, name: str) -> int | None:
        text = self.given.get(name, "")
        if text and not (text.isascii() and text.isdigit() and len(text) < 19):
            raise Invalid(f"`{name}` is {text[:40]!r}, which is not a whole number", "mend the address")
        return int(text) if text else None

    def choice(self, name: str, choices: Mapping[str, Any]) -> Any:
        """One of the keys; the first, when none is given."""
        text = self.given.get(name) or next(iter(choices))
        if text not in choices:
            raise Invalid(f"`{name}` can't be {text[:40]!r}", f"use one of: {', '.join(choices)}")
        return text

    def render(self, template: str, **context: Any) -> Response:
        query = self.request.query_params
        kept = {name: value for name, value in query.items() if name != "notice"}
        return render(
            self.site,
            template,
            now=self.db.now(),
            label=self.db.label,
            notice=self._notices.take(query.get("notice", "")),
            here=self.request.scope["path"] + url("", **kept).removeprefix("/"),
            **context,
        )

    def redirect(self, to: str, notice: Notice) -> Response:
        """`to` is a path within the dashboard, perhaps with a query."""
        joint = "&" if "?" in to else "?"
        return RedirectResponse(f"{self.site.prefix}{to}{joint}notice={self._notices.keep(notice)}", 303)
