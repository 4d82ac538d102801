"""The file from which a job reads its upstreams' results."""

import os

from recur.process import spool
from recur.process.spec import JobSpec
from recur.structs import replace


def write_upstream_file(spec: JobSpec, results: str, spool_folder: str) -> tuple[JobSpec, str]:
    """Returns the spec with RECUR_UPSTREAM, and the path."""
    import tempfile  # slow to import, and most jobs have no upstream

    # A container may have no writable /tmp. But a `user` can't enter the spool.
    folder = None if spec.exec.identity else spool_folder
    fd, path = tempfile.mkstemp(prefix="recur-upstream-", suffix=".json", dir=folder)
    try:
        with open(fd, "w", encoding="utf-8") as file:
            file.write(results)
            if identity := spec.exec.identity:
                os.fchown(fd, identity.user, identity.group)
    except OSError:
        spool.remove(path)
        raise
    variable = {"RECUR_UPSTREAM": path}
    if spec.call:
        return replace(spec, call=replace(spec.call, variables={**spec.call.variables, **variable})), path
    return replace(spec, exec=replace(spec.exec, env={**spec.exec.env, **variable})), path
