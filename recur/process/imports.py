"""Importing the functions that jobs name, each as a run would, for `validate --import`."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from recur.errors import Diagnostic
from recur.model.definition import Config
from recur.model.job import Job
from recur.process import child
from recur.process.environment import CannotStart
from recur.process.oneshot import run_once
from recur.structs import replace

TIME_LIMIT_SECONDS = 60
_LARGEST_REPLY_BYTES = 1_000_000


def import_errors(config: Config, *, limit: float = TIME_LIMIT_SECONDS) -> list[Diagnostic]:
    """Schedules that would import a function in the same way share one try, and one error."""
    calls: dict[str, tuple[str, Job]] = {}
    for name, job in config.jobs_as_run().items():
        provider = config.schedules[name].timing.provider if name in config.schedules else None
        for call in _calls_of(job, provider):
            calls.setdefault(repr(call), (name, call))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = pool.map(lambda each: _fault(each[1], limit), calls.values())
    return [
        Diagnostic(
            *config.places[name],
            f"{name} can't call {call.call}: {fault}",
            "check the name, and the job's `cwd`, `python` and `setup`",
        )
        for (name, call), fault in zip(calls.values(), faults, strict=True)
        if fault
    ]


def _calls_of(job: Job, provider: str | None) -> Iterator[Job]:
    """Each with only the keys that bear on an import."""
    interpreter = Job(
        python=job.python,
        setup=job.setup,
        cwd=job.cwd,
        env=job.env,
        env_file=job.env_file,
        user=job.user,
        log_limit=_LARGEST_REPLY_BYTES,
    )
    for work in job.work.values():
        if work.call:
            yield replace(interpreter, call=work.call, preload=job.preload if work is job else ())
    if provider:
        yield replace(interpreter, call=provider)


def _fault(job: Job, limit: float) -> str | None:
    sources = child.read_sources("call", "check")
    program = child.bundle(sources, target=job.call, setup=job.setup, preload=job.preload)
    try:
        result = run_once(job, stdin=program, timeout=limit)
    except CannotStart as error:
        return str(error)
    if result.status is None:
        return f"its import took longer than the limit of {limit:g} s"
    verb, fault = result.reply()
    if verb == "ok":
        return None
    return fault if verb == "fault" else f"its interpreter {result.explain_exit()}"
