"""One request, with the state that it reads."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recur.actions.common import Result
from recur.errors import Invalid
from recur.model.timing import Instant
from recur.queries import find
from recur.render.replies import describe_result
from recur.session import Session
from recur.timing.moments import read_moment
from recur.web.config import ServerConfig
from recur.web.links import with_query
from recur.web.notices import Notice, Notices
from recur.web.templating import render

Choice = TypeVar("Choice", bound=str)


class RequestContext:
    def __init__(self, request: Request, config: ServerConfig, session: Session, notices: Notices) -> None:
        self.request = request
        self.config = config
        self.session = session
        self.db = session.db
        self._notices = notices

    @property
    def params(self) -> Mapping[str, str]:
        """The form of a POST, or else the query."""
        return self.request.state.form if self.request.method == "POST" else self.request.query_params

    def text(self, name: str) -> str:
        return self.params.get(name, "").strip()

    def number(self, name: str) -> int | None:
        text = self.params.get(name, "")
        return _whole_number(name, text) if text else None

    def numbers(self, name: str) -> list[int]:
        return [_whole_number(name, word) for word in self.text(name).split()]

    def choice(self, name: str, choices: Iterable[Choice]) -> Choice:
        """The first, when none is given."""
        by_text = {str(choice): choice for choice in choices}
        text = self.params.get(name) or next(iter(by_text))
        if text not in by_text:
            raise Invalid(f"`{name}` can't be {text[:40]!r}", f"use one of: {', '.join(by_text)}")
        return by_text[text]

    def moment(self, name: str, zone: str) -> Instant | None:
        """A time as the commands read it. An error names the field."""
        try:
            text = self.text(name)
            return read_moment(text, zone, now=self.db.now()) if text else None
        except Invalid as error:
            raise Invalid(error.cause, error.fix, key=name) from None

    def notice_of(self, result: Result) -> Notice:
        return Notice(
            text=describe_result(self.session, result),
            run=result.runs[0].id if result.runs else None,
            versions={schedule.name: schedule.version for schedule in result.schedules},
        )

    def act_once(self, act: Callable[[], Notice]) -> Notice:
        """A page's forms carry a random `once`, so two that are alike are one press that was sent twice."""
        if not self.params.get("once"):
            return act()
        return self._notices.once((self.request.scope["path"], *sorted(self.params.items())), act)

    def render(self, template: str, **values: Any) -> Response:
        query, now = self.request.query_params, self.db.now()
        return render(
            self.config,
            template,
            now=now,
            label=self.db.label,
            once=secrets.token_hex(8),
            notice=self._notice(now),
            notice_key=query.get("notice", ""),
            here=with_query(self.request.scope["path"], query, without="notice"),
            **values,
        )

    def _notice(self, now: Instant) -> Notice | None:
        """None once it has expired, or someone has changed a schedule that it speaks of."""
        notice = self._notices.get(self.request.query_params.get("notice", ""), now)
        for name, version in notice.versions.items() if notice else ():
            schedule = find.schedule_if_any(self.db, name)
            if schedule is None or schedule.version != version:
                return None
        return notice

    def redirect(self, to: str, notice: Notice) -> Response:
        """`to` is a path within the dashboard, perhaps with a query."""
        joint, key = "&" if "?" in to else "?", self._notices.keep(notice, self.db.now())
        return RedirectResponse(f"{self.config.prefix}{to}{joint}notice={key}", 303)


def _whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Invalid(f"`{name}` is {text[:40]!r}, which is not a whole number", "fix the URL")
    return int(text)
