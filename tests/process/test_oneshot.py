"""Running a program to its end."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from recur.model.job import Job
from recur.process.environment import CannotStart
from recur.process.oneshot import Finished, run_once
from tests.process.harness import as_root, is_alive, wait_for


def test_run_once_in_threads(mark):
    def run(number):
        job = Job(command="cat; echo $N >&2; exit 3")
        return run_once(job, stdin=b"x" * 200_000, variables={"N": str(number)}, timeout=30)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(8))) == [
            Finished(status=3, stdout=b"x" * 200_000, stderr=b"%d\n" % number, secrets=ANY)
            for number in range(8)
        ]


def test_run_once_bounds_time_and_output(mark):
    job = Job(command="sleep 999 & echo $! >&2; yes", log_limit=100)
    result = run_once(job, stdin=bytes(10**6), timeout=0.3)
    assert result.status is None and len(result.stdout) < 200 and b"bytes cut" in result.stdout
    wait_for(lambda: not is_alive(int(result.stderr)))


def test_run_once_names_what_is_missing():
    with pytest.raises(CannotStart, match="can't enter the folder /no/such"):
        run_once(Job(command="true", cwd="/no/such"), timeout=1)


@as_root
def test_another_user_enters_the_folder_with_their_own_rights(tmp_path):
    tmp_path.chmod(0o700)
    with pytest.raises(CannotStart, match="Permission denied"):
        run_once(Job(command="true", cwd=str(tmp_path), user="nobody"), timeout=1)
