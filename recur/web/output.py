"""A job's output for a page: as a terminal would leave each line, in pieces that a script can follow."""

import codecs

from msgspec import Struct
from msgspec.structs import asdict
from starlette.responses import JSONResponse, PlainTextResponse, Response

from recur.model.outcome import Output
from recur.queries import history
from recur.web.context import RequestContext
from recur.wording import as_displayed

EXCERPT_BYTES = 200_000


class Excerpt(Struct, frozen=True, kw_only=True):
    text: str  # lines that won't change
    last_line: str  # unfinished, so the next excerpt gives it again
    offset: int  # the byte at which to go on
    clipped: bool  # there was more before it
    cut_bytes: int  # from the middle of the whole output, by `log_limit`


def excerpt(output: Output, offset: int, *, ended: bool) -> Excerpt:
    """The end of what came after `offset`."""
    data = output.since(offset)
    shown = data[-EXCERPT_BYTES:]
    finished = len(shown) if ended else shown.rfind(b"\n") + 1
    unfinished, _ = codecs.utf_8_decode(shown[finished:], "replace", False)  # less half a character
    return Excerpt(
        text=as_displayed(shown[:finished].decode(errors="replace")),
        last_line=as_displayed(unfinished),
        offset=max(output.size - (len(shown) - finished), offset) if finished else offset,
        clipped=len(data) > len(shown),
        cut_bytes=max(output.size - len(output.head) - len(output.tail), 0),
    )


def more(context: RequestContext, run_id: int) -> Response:
    """What a page that follows the run has yet to show."""
    attempt = history.attempt_output(context.db, run_id, context.number("attempt"))
    unseen = excerpt(attempt.output, context.number("offset") or 0, ended=attempt.has_ended)
    return JSONResponse(asdict(unseen) | {"ended": attempt.has_ended})


def whole(context: RequestContext, run_id: int) -> Response:
    """Byte for byte, with a line in place of any cut."""
    attempt = history.attempt_output(context.db, run_id, context.number("attempt"))
    response = PlainTextResponse(attempt.output.since())
    if "download" in context.params:
        name = f"run-{run_id}-attempt-{attempt.number}.txt"
        response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response
