"""What is typed into a search box: names, globs, and labels as `key=value`."""

import shlex

from recur.config.labels import read_label_flags
from recur.errors import Invalid
from recur.queries.selector import Selector


def read_selector(text: str) -> Selector:
    """Words are split as by a shell, so a label's value can be quoted."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise Invalid("a quotation is not closed", "write a value with spaces like team='data eng'") from None
    patterns = tuple(word for word in words if "=" not in word)
    return Selector(patterns, read_label_flags(word for word in words if "=" in word))


def read_search(text: str) -> tuple[str, Selector]:
    """The plain words, which are any part of a name; and the globs and labels."""
    selector = read_selector(text)
    plain = [word for word in selector.patterns if Selector((word,)).is_plain]
    globs = tuple(word for word in selector.patterns if word not in plain)
    return " ".join(plain), Selector(globs, selector.labels)
