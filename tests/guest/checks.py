"""What scripts/test-systemd checks. It runs in the guest, as root, and takes three boots."""

import os
import re
import signal
import sys
import time
import traceback
from pathlib import Path

from machine import PROGRAM, Setup, is_alive, journal, run, wait_for

ROOT, SERVICE, USER = Setup("root"), Setup("service"), Setup("alice", is_system=False)
RESULTS, BOOTS, STOPPED = Path("/srv/results"), Path("/srv/boots"), Path("/srv/stopped")
UNIT = Path("/etc/systemd/system/recur.service")

RELEASED_UNIT = f"""\
[Unit]
Description=recur scheduler
Wants=network-online.target
After=network-online.target time-sync.target
StartLimitIntervalSec=0
[Service]
Type=notify
ExecStart={PROGRAM} run --db {ROOT.db} --file {ROOT.file} --on-stop leave
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
Restart=always
RestartSec=2
WatchdogSec=60
KillMode=process
OOMPolicy=continue
"""

YEARLY_TIMER = "[Timer]\nOnCalendar=yearly\n[Install]\nWantedBy=timers.target\n"
SANDBOXED_SERVICES = {
    "oneshot-fails": "Type=oneshot\nExecStart=sh -c 'echo disk full >&2; exit 3'",
    "simple-fails": "ExecStart=sh -c 'echo disk full >&2; exit 3'",
    "overruns": "Type=oneshot\nExecStart=sleep 999",
    "hangs": "Type=oneshot\nExecStart=sh -c 'echo hanging; sleep 999'",
}


def start_waiting(setup):
    run_id = setup.start("waits")
    wait_for((setup.folder / "waiting").exists)
    return run_id


def assert_unharmed(setup, run_id):
    (setup.folder / "release").touch()
    finished = setup.finished(run_id)
    assert (finished.state, len(finished.attempts)) == ("succeeded", 1), finished


def use_unit(setup, text):
    UNIT.write_text(text)
    setup.systemctl("daemon-reload")
    setup.systemctl("restart", "recur")


def install(setup):
    flags = {ROOT: [], SERVICE: ["--account", setup.user], USER: ["--user"]}[setup]
    setup.recur("unit", "--install", *flags)
    setup.systemctl("enable", "recur")
    setup.systemctl("restart", "recur")


def the_released_unit_works(setup):
    use_unit(setup, RELEASED_UNIT)
    run_id = start_waiting(setup)
    setup.systemctl("restart", "recur")
    assert_unharmed(setup, run_id)


def the_printed_unit_works(setup):
    run_id = start_waiting(setup)
    use_unit(setup, setup.recur("unit").stdout)
    assert_unharmed(setup, run_id)


def limits_are_refused_without_a_cgroup(setup):
    attempt = setup.attempt("eats")
    assert attempt.reason == "start" and "can't limit memory" in attempt.detail, attempt
    assert "can't limit memory" in setup.recur("validate").stdout
    assert "can't limit memory" in setup.recur("doctor", check=False).stdout
    assert not list(Path("/sys/fs/cgroup").rglob("supervisors"))


def installing_over_a_unit_harms_no_job(setup):
    run_id = start_waiting(setup)
    install(setup)
    assert_unharmed(setup, run_id)


def limits_are_accepted(setup):
    assert "can't limit" not in setup.recur("validate").stdout


def jobs_know_their_user(setup):
    assert setup.attempt("home").reason is None
    assert setup.take("home").split() == [setup.account.pw_dir, setup.user, setup.user, "withheld"]


def a_restart_harms_no_job_and_is_quiet(setup):
    run_id, lines_before = start_waiting(setup), len(journal())
    setup.systemctl("restart", "recur")
    assert_unharmed(setup, run_id)
    lines = journal()[lines_before:]
    assert any("Started recur" in line for line in lines), lines
    assert not re.search("left-over|deficienc|remains running|[Ff]ailed", "\n".join(lines)), lines


def a_reload_of_a_bad_file_fails(setup):
    good = setup.file.read_text()
    setup.file.write_text(f"{good}\nnonsense: [")
    try:
        assert setup.systemctl("reload", "recur", check=False).returncode
    finally:
        setup.file.write_text(f"{good}  added: {{command: 'true'}}\n" if "added:" not in good else good)
    setup.systemctl("reload", "recur")
    wait_for(lambda: setup.systemctl("is-active", "recur", check=False).stdout == "active\n")
    assert setup.attempt("added").reason is None


def a_stop_reaches_what_cannot_be_traced(setup):
    for job in ("escapes", "escapes-call"):
        run_id, pid = setup.start(job), int(setup.take("pid"))
        assert "/recur-jobs.service/job-" in Path(f"/proc/{pid}/cgroup").read_text()
        setup.cancel(run_id)
        assert setup.finished(run_id).state == "cancelled" and not is_alive(pid), job
    assert not list(setup.cgroup().glob("job-*"))


def a_hook_has_a_cgroup(setup):
    setup.start("escapes-hook")
    pid = int(setup.take("pid"))
    name = Path(f"/proc/{pid}/cgroup").read_text().strip().rpartition("/")[2]
    assert name.startswith("job-"), name
    (setup.cgroup() / name / "cgroup.kill").write_text("1")  # its own timeout takes five minutes
    wait_for(lambda: not is_alive(pid))


def a_stop_reaches_it_after_the_supervisor_died(setup):
    run_id, pid = setup.start("escapes"), int(setup.take("pid"))
    for member in (setup.cgroup() / "supervisors/cgroup.procs").read_text().split():
        if Path(f"/proc/{member}/comm").read_text() == "recur-supervise\n":
            os.kill(int(member), signal.SIGKILL)
    setup.systemctl("restart", "recur")
    assert is_alive(pid)
    setup.cancel(run_id)
    assert setup.finished(run_id).state == "cancelled" and not is_alive(pid)


def a_daemon_may_stay_and_its_cgroup_goes_after_it(setup):
    assert setup.attempt("leaves-daemon").reason is None
    pid = int(setup.take("pid"))
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: setup.attempt("home") and not list(setup.cgroup().glob("job-*")))


def memory_is_limited(setup):
    bystander = start_waiting(setup)
    for job in ("eats", "eats-call", *["as-nobody"] * (setup is ROOT)):
        attempt = setup.attempt(job)
        assert attempt.reason == "memory" and "30" in attempt.detail, (job, attempt)
    assert_unharmed(setup, bystander)


def processes_are_limited(setup):
    assert setup.attempt("forks").reason == "exit"
    assert int(setup.take("forked")) == 4


def cpu_is_limited(setup):
    attempt = setup.attempt("spins")
    used_seconds = int(re.search(r"usage_usec (\d+)", setup.take("cpu"))[1]) / 1e6
    assert 0 < used_seconds < 0.15 * (attempt.ended - attempt.started).total_seconds(), (
        used_seconds,
        attempt,
    )


def eating_all_memory_is_named(setup):
    bystander = start_waiting(setup)
    # All that the unit may have: an emulated machine that runs out thrashes for minutes.
    setup.systemctl("set-property", "--runtime", "recur-jobs", "MemoryMax=200M")
    assert setup.attempt("eats-all").reason == "memory"
    assert_unharmed(setup, bystander)


def the_stock_timers_import(setup):
    for name, lines in SANDBOXED_SERVICES.items():
        UNIT.with_name(f"{name}.service").write_text(f"[Service]\nPrivateTmp=yes\n{lines}\n")
        UNIT.with_name(f"{name}.timer").write_text(YEARLY_TIMER)
    setup.systemctl("enable", *(f"{name}.timer" for name in SANDBOXED_SERVICES))
    timers = setup.folder / "timers.yaml"
    run(
        "sh",
        "-c",
        f"{PROGRAM} import systemd {UNIT.parent} /lib/systemd/system/timers.target.wants > {timers}",
    )
    text = timers.read_text()
    assert "NOT IMPORTED" not in text and "  apt-daily:" in text, text
    timers.write_text(text.replace("  overruns:\n", "  overruns:\n    timeout: 10s\n"))
    setup.file.write_text(f"include: [timers.yaml]\n{setup.file.read_text()}")
    setup.recur("sync")
    for name in ("dpkg-db-backup", "systemd-tmpfiles-clean"):
        assert setup.attempt(name).reason is None, setup.output(name)


def a_service_fails_its_run_and_says_why(setup):
    for name in ("oneshot-fails", "simple-fails"):
        assert setup.attempt(name).reason == "exit"
        assert "disk full" in setup.output(name), setup.output(name)


def a_timeout_or_cancel_stops_the_service(setup):
    def pid_of(name):
        return int(setup.systemctl("show", "--value", "--property=MainPID", name).stdout)

    overrun, hung = setup.start("overruns"), setup.start("hangs")
    wait_for(lambda: "hanging" in journal())
    assert pid_of("hangs")
    setup.cancel(hung)
    assert setup.finished(hung).state == "cancelled" and not pid_of("hangs")
    assert "hanging" in setup.output("hangs")
    assert setup.finished(overrun).last_attempt.reason == "timeout" and not pid_of("overruns")


def a_job_is_going(setup):
    if setup.is_system:
        drop_in = UNIT.with_name("recur-jobs.service.d") / "short.conf"
        drop_in.parent.mkdir(exist_ok=True)
        drop_in.write_text("[Service]\nTimeoutStopSec=3\n")
        setup.systemctl("daemon-reload")
    (setup.folder / "boot-runs").write_text(str(len(setup.history("boot"))))
    (setup.folder / "graceful").write_text(str(setup.start("graceful")))
    wait_for((setup.folder / "started").exists)


def the_shutdown_stopped_it_first_with_its_grace(setup):
    order = STOPPED.read_text().split()
    needed = {"network", "mount", *["database"] * setup.is_system}
    assert needed <= set(order[order.index(setup.user) :]), order


def the_reason_is_shutdown_and_it_is_retried(setup):
    finished = setup.finished(int(setup.take("graceful")))
    assert [attempt.reason for attempt in finished.attempts] == ["shutdown", None], finished


def reboot_schedules_run_once_after_the_mount(setup):
    before = int(setup.take("boot-runs"))
    wait_for(lambda: len(setup.history("boot")) > before)
    setup.systemctl("restart", "recur")
    assert setup.attempt("home").reason is None
    runs = setup.history("boot")
    assert len(runs) == before + 1 and {each.state for each in runs} == {"succeeded"}, runs


def stopping_the_jobs_unit_stops_everything(setup):
    assert setup.attempt("leaves-daemon").reason is None
    pid = int(setup.take("pid"))
    setup.systemctl("stop", "recur-jobs")
    assert not is_alive(pid)
    assert setup.systemctl("is-active", "recur", "recur-jobs", check=False).stdout.split() == ["inactive"] * 2


WITHOUT_CGROUPS = [
    the_released_unit_works,
    the_printed_unit_works,
    a_reload_of_a_bad_file_fails,
    limits_are_refused_without_a_cgroup,
    installing_over_a_unit_harms_no_job,
]
INSTALLED = [
    limits_are_accepted,
    jobs_know_their_user,
    a_restart_harms_no_job_and_is_quiet,
    a_reload_of_a_bad_file_fails,
    a_stop_reaches_what_cannot_be_traced,
    a_hook_has_a_cgroup,
    memory_is_limited,
    processes_are_limited,
    cpu_is_limited,
    a_stop_reaches_it_after_the_supervisor_died,
]
ONCE = [eating_all_memory_is_named, a_daemon_may_stay_and_its_cgroup_goes_after_it]
IMPORTED = [
    the_stock_timers_import,
    a_service_fails_its_run_and_says_why,
    a_timeout_or_cancel_stops_the_service,
]
AFTER_REBOOT = [
    the_shutdown_stopped_it_first_with_its_grace,
    the_reason_is_shutdown_and_it_is_retried,
    reboot_schedules_run_once_after_the_mount,
]
PLAN = [
    [
        (ROOT, [Setup.create, *WITHOUT_CGROUPS, *INSTALLED, *ONCE]),
        (USER, [Setup.create, install, *INSTALLED, a_job_is_going]),
        (ROOT, [a_job_is_going]),
    ],
    [
        (ROOT, [*AFTER_REBOOT, *IMPORTED, stopping_the_jobs_unit_stops_everything]),
        (USER, AFTER_REBOOT),
        (SERVICE, [Setup.create, install, *INSTALLED, a_job_is_going]),
    ],
    [(SERVICE, AFTER_REBOOT)],
]


def perform(check, setup):
    began, result = time.monotonic(), "ok"
    try:
        check(setup)
    except Exception:
        result = "FAILED"
        traceback.print_exc(file=sys.stdout)
        print(*journal()[-12:], sep="\n")
    name = check.__name__.replace("_", " ")
    print(f"{result:6} {setup.user:8} {name} ({time.monotonic() - began:.0f} s)")
    with RESULTS.open("a") as results:
        print(result, file=results)


def chosen_plan():
    """For the users that scripts/test-systemd was given, or for all."""
    users = Path(__file__).with_name("users").read_text().split()
    boots = ([(setup, checks) for setup, checks in boot if not users or setup.user in users] for boot in PLAN)
    return [boot for boot in boots if boot]


def main():
    plan = chosen_plan()
    boot = int(BOOTS.read_text()) if BOOTS.exists() else 0
    BOOTS.write_text(str(boot + 1))
    print(f"\nboot {boot + 1}, {run('systemctl', '--version').stdout.splitlines()[0]}")
    for setup, checks in plan[boot]:
        for check in checks:
            perform(check, setup)
    STOPPED.write_text("")
    STOPPED.chmod(0o666)
    if boot + 1 < len(plan):
        run("systemctl", "reboot")
        return
    results = RESULTS.read_text().split()
    failures = results.count("FAILED")
    print(f"{failures} of {len(results)} checks failed" if failures else f"all checks passed: {len(results)}")
    run("systemctl", "poweroff")


main()
