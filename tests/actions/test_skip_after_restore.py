from contextlib import closing

import pytest

from recur.actions.reschedule import skip
from recur.actions.state import backup
from tests.queries.test_invariants import HOURLY
from tests.support.world import World


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_skip_leaves_a_providers_slots_unknown_after_a_restore(world, tmp_path):
    (tmp_path / "hourly.py").write_text(HOURLY)
    world.sync("schedules: {job: {provider: 'hourly:after', command: 'true'}}")
    file = backup(world.db, str(tmp_path / "backup.db"))
    with closing(World(file, tmp_path, now="2027-03-10T02:30Z")) as restored:
        skip(restored.session, "job")
        assert restored.ranges("job") == [
            ("2027-03-10T01:00Z", "2027-03-10T02:00Z", 2, "unknown"),
            ("2027-03-10T03:00Z", "2027-03-10T03:00Z", 1, "discarded"),
        ]
