import pytest

from recur.config.changes import key_changes
from recur.config.load import load
from recur.model.timing import TIMING_KEYS, Calendar, Timing

YEARS = ", ".join(f"{year}-01-01" for year in range(2030, 2042))


def change(tmp_path, key, old, new):
    def read(value):
        keys = {"every": "day", "command": "x"} | ({key: value} if value else {})
        lines = "".join(f"    {name}: {text}\n" for name, text in keys.items())
        (path := tmp_path / "schedules.yaml").write_text(f"schedules:\n  a:\n{lines}")
        config = load(str(path))
        return config.schedules["a"].timing if key in TIMING_KEYS else config.jobs["a"]

    [only] = key_changes(read(old), read(new), [key])
    return str(only).removeprefix(f"{key}: ")


@pytest.mark.parametrize(
    ("key", "old", "new", "shown"),
    [
        ("timeout", None, "90m", "none -> 1h30m"),
        ("at", "[9am, 5pm]", None, "09:00, 17:00 -> none"),
        ("command", "./a 1", "[./a, b c]", "./a 1 -> ./a 'b c'"),
        ("exclude", "[sat, sun]", "[sat, sun, 2030-01-01]", "2 unchanged -> 2030-01-01, 2 unchanged"),
        ("exclude", f"[{YEARS}]", None, f"{YEARS.partition(', 2040')[0]}, 2 more -> none"),
        ("env", "{A: x, B: s3cret}", "{A: x, C: s3cret}", "B=***, 1 unchanged -> C=***, 1 unchanged"),
        ("env", "{A: s3cret}", "{A: s3cret2}", "A=*** (a hidden part differs)"),
        ("ping", "https://a.example/s3cret", "${PING}", "https://a.example/*** -> ${PING}"),
        ("notify", None, "{command: ./tell s3cret}", "none -> command tell"),
        (
            "notify",
            "https://a.example/s3cret",
            "https://a.example/2",
            "https://a.example/*** (a hidden part differs)",
        ),
        ("command", "x", "psql postgres://me:s3cret@db/app", "x -> psql postgres://***"),
        ("on_failure", None, "curl https://a.example/s3cret", "none -> command curl https://***"),
    ],
)
def test_old_and_new_values_are_shown_without_secrets(tmp_path, key, old, new, shown):
    assert change(tmp_path, key, old, new) == shown


def test_new_holiday_data_is_named():
    old, new = (Timing(exclude=Calendar(holidays=("IT",), holidays_version=each)) for each in ("0.1", "0.2"))
    [only] = key_changes(old, new, ["exclude"])
    assert (only.old, only.new) == ("IT (holidays 0.1)", "IT (holidays 0.2)")
