"""A page that is drawn again and again."""

import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from recur.cli.terminal import Screen, print_lines

# The alternate screen, with no cursor and no wrapping; and back.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[2K", "\x1b[J"


@contextmanager
def live_page(*, redraws: bool = True) -> Iterator[Callable[[Iterable[str]], None]]:
    """Gives a function that shows lines: in place on a terminal, and one page after another elsewhere."""
    if not (redraws and sys.stdout.isatty()):
        yield lambda lines: print_lines([*lines, ""])
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the terminal must be put back
    sys.stdout.write(_ENTER)
    try:
        yield _draw
    finally:
        sys.stdout.write(_LEAVE)
        sys.stdout.flush()


def _draw(lines: Iterable[str]) -> None:
    height = max(shutil.get_terminal_size().lines, 2)
    page = list(islice(lines, height + 1))
    if len(page) > height:
        page[height - 1 :] = [Screen().paint("There is more; name the schedules to watch.", "dim")]
    sys.stdout.write(_HOME + "\n".join(_CLEAR_LINE + line for line in page) + _CLEAR_BELOW)
