import json


def test_next_to_reads_a_file_and_makes_no_state(inline, tmp_path):
    file = tmp_path / "new.yaml"
    file.write_text(
        "defaults: {command: 'true', lock: db}\nschedules: {a: {every: 1h}, b: {every: 1h}, c: {every: 1d}}"
    )
    arguments = "next", "a", "[b]", "--to", "1h", "--file", file, "--db", tmp_path / "state.db"
    assert "would wait for a" in inline(*arguments).out
    assert [entry["schedule"] for entry in json.loads(inline(*arguments, "--json").out)] == ["a", "b"]
    assert not (tmp_path / "state.db").exists()


def test_next_takes_several_names(inline, tmp_path):
    file = tmp_path / "schedules.yaml"
    file.write_text(
        "defaults: {command: 'true'}\nschedules: {a: {every: 1h}, b: {every: 1h}, c: {every: 1h}}"
    )
    state = "--db", tmp_path / "state.db"
    inline("sync", *state)
    listed = json.loads(inline("next", "a", "[c]", "-n", 4, "--json", *state).out)
    assert [entry["schedule"] for entry in listed] == list("acac")
