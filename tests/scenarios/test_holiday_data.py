import pytest

from recur.queries.health import health_of
from recur.queries.status import StatusGroup, status_page
from recur.render.problems import problem_cause

holidays = pytest.importorskip("holidays")
LAST_YEAR = holidays.country_holidays("LK").end_year


@pytest.mark.parametrize(
    ("codes", "bound", "day", "is_trouble"),
    [
        ("[IT, LK]", "", f"{LAST_YEAR}-10-20", False),
        ("[IT, LK]", "", f"{LAST_YEAR}-11-10", True),
        ("LK", "", f"{LAST_YEAR + 1}-03-01", True),
        ("LK", f", until: {LAST_YEAR}-12-31", f"{LAST_YEAR}-11-10", False),
        ("IT", "", f"{LAST_YEAR}-11-10", False),
    ],
)
def test_the_end_of_holiday_data_is_trouble_before_it_comes(world, codes, bound, day, is_trouble):
    world.at(f"{day}T00:00Z").sync(f"""
        calendars: {{shut: {{holidays: {codes}}}}}
        schedules: {{pay: {{every: day, exclude: shut, command: x{bound}}}}}
    """)
    [health] = health_of(world.db, [world.schedule("pay")], [], world.now)
    told = [(problem.kind, problem_cause(problem, world.now)) for problem in health.problems]
    assert told == [("holidays", f"the holidays of LK are known only through {LAST_YEAR}")] * is_trouble
    assert status_page(world.db, size=10).counts[StatusGroup.TROUBLE] == is_trouble
