"""Templates, and the words and links that they use."""

from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse

from recur.ops.shared import wording
from recur.units import format_elapsed, format_utc, plural
from recur.web import drawing, phrases
from recur.web.site import Site

STATIC = Path(__file__).with_name("static")
STATIC_FILES = frozenset(path.name for path in STATIC.iterdir())


def url(prefix: str, /, *parts: object, **query: object) -> str:
    """Parameters that are empty are left out."""
    path = "/".join(quote(str(part), safe=":@") for part in parts)
    given = {name: value for name, value in query.items() if value}
    return f"{prefix}/{path}?{urlencode(given)}" if given else f"{prefix}/{path}"


@cache
def templates(prefix: str, read_only: bool) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(url=partial(url, prefix), read_only=read_only)
    environment.filters.update(
        local=wording.local,
        relative=wording.relative,
        ending=wording.ending,
        utc=format_utc,
        plural=plural,
        grouped="{:,}".format,
        duration=format_elapsed,
        moment=phrases.moment,
        timing=phrases.timing,
        value=phrases.value,
        prose=phrases.prose,
        results=phrases.results,
        strip=drawing.strip,
    )
    return environment


def render(site: Site, template: str, *, status: int = 200, **context: Any) -> HTMLResponse:
    page = templates(site.prefix, site.read_only).get_template(template).render(context)
    return HTMLResponse(page.encode(errors="replace"), status)
