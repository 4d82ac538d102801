"""Templates, and the filters and links that they use."""

import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from recur.config.display import value_text
from recur.model.run import RunState
from recur.model.timing import Timing
from recur.render import gaps, keys, problems, replies, runs, status, words
from recur.render.explain import ExplanationText
from recur.units import format_elapsed, format_utc, plural
from recur.web import plots
from recur.web.config import ServerConfig
from recur.web.icons import icon
from recur.web.links import problem_buttons, repair_button, url, with_query
from recur.wording import as_displayed, exact_time, in_zone, program

STATIC = Path(__file__).with_name("static")
STATIC_FILES = frozenset(path.name for path in STATIC.iterdir())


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
    environment.globals.update(
        url=partial(url, prefix),
        link=lambda address: prefix + address,
        read_only=read_only,
        program=program,
        icon=icon,
    )
    environment.filters.update(
        relative=words.relative,
        long_time=words.long_time,
        instant=words.instant_of,
        counted=words.counted,
        utc=format_utc,
        exact_time=exact_time,
        plural=plural,
        grouped="{:,}".format,
        duration=format_elapsed,
        timing=lambda schedule: _timing(schedule.timing),
        what_next=words.what_next,
        value=lambda value, key: value_text(key, value),
        invocation=keys.invocation_facts,
        cause=problems.problem_cause,
        fix=problems.problem_fix,
        with_query=with_query,
        problem_buttons=problem_buttons,
        repair_button=repair_button,
        wait_note=problems.wait_note,
        gap_text=gaps.gap_text,
        gap_command=gaps.gap_command,
        state_word=status.state_word,
        ending=runs.attempt_ending,
        returned=runs.result_text,
        process=runs.attempt_process,
        seconds=runs.attempt_seconds,
        remarks=lambda run, now: "; ".join(runs.run_remarks(run, now)),
        explained=ExplanationText,
        in_zone=in_zone,
        as_word=shlex.quote,
        searched_path=runs.searched_path,
        outlook=replies.run_outlook,
        as_displayed=as_displayed,
        prose=_prose,
        results_label=_results_label,
        strip=plots.strip,
    )
    return environment


def render(config: ServerConfig, template: str, *, status_code: int = 200, **values: Any) -> HTMLResponse:
    page = templates(config.prefix, config.read_only).get_template(template).render(values)
    return HTMLResponse(page.encode(errors="replace"), status_code)


@lru_cache(256)  # an open page shows the same ones at each refresh
def _timing(timing: Timing | None) -> str:
    text = keys.timing_text(timing, with_zone=False)
    return text[:1].upper() + text[1:]


def _prose(text: str) -> Markup:
    """Escaped, with what stands between backticks set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _results_label(results: Sequence[RunState]) -> str:
    """Screen-reader text for the result strip."""
    if not results:
        return "no results yet"
    counts = ", ".join(f"{count} {state}" for state, count in Counter(results).items())
    return f"{counts}; the newest {results[-1]}"
