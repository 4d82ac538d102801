"""An attempt's output, as text for a page."""

import codecs
import re
from typing import NamedTuple

from recur.model.outcome import Output

MOST_SHOWN = 200_000

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]{0,32}[ -/]?[@-~]")
_UNFINISHED_CODE = re.compile(r"\x1b(?:\[[0-?]{0,32})?\Z")


class Excerpt(NamedTuple):
    text: str
    offset: int  # the byte at which to go on
    clipped: bool  # there was more before it


def excerpt(output: Output, offset: int, *, ended: bool) -> Excerpt:
    """The end of what came after `offset`. Half a character or colour code waits for its other half."""
    data = output.since(offset)
    shown = data[-MOST_SHOWN:]
    text, used = codecs.utf_8_decode(shown, "replace", ended)
    if not ended and (code := _UNFINISHED_CODE.search(text[-40:])):
        text, used = text.removesuffix(code[0]), used - len(code[0])
    following = max(output.size - (len(shown) - used), offset)
    return Excerpt(_TERMINAL_CODE.sub("", text), following, len(data) > len(shown))
