# Each setup has a copy in a folder of its own, where its jobs write.
defaults: {timezone: UTC}

schedules:
  boot: {cron: "@reboot", cwd: /run/share, command: "true"}

jobs:
  home: {command: 'echo "$HOME $USER $LOGNAME ${RECUR_CGROUP-withheld}" > home'}
  waits: {command: "touch waiting; until [ -e release ]; do sleep 0.2; done; rm waiting release"}
  leaves-daemon: {command: "setsid sleep 999 > /dev/null 2>&1 & echo $! > pid"}

  # Each leaves a process that has no parent and no session by which to trace it.
  escapes: {command: &escape "(setsid sleep 999 & echo $! > pid); sleep 999"}
  escapes-call: {call: "os:system", args: [*escape]}
  escapes-hook: {command: "true", on_success: *escape}

  eats: {command: "head -c 200M /dev/zero | tail", limits: {memory: 30MB}}
  eats-call: {call: "os:urandom", args: [200000000], limits: {memory: 30MB}}
  eats-all: {command: "tail /dev/zero"}
  forks:
    command: [sh, -c, "for n in 1 2 3 4 5 6 7 8; do sleep 1 & echo $n > forked; done"]
    limits: {processes: 5}
  spins:
    command: >-
      timeout 3 sh -c 'while :; do :; done' ||
      cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/cpu.stat > cpu
    limits: {cpu: 0.1}
  as-nobody: {command: "tail /dev/zero", user: nobody, cwd: /, limits: {memory: 30MB}}

  # Its grace is longer than the unit's own timeout, which the checks shorten.
  graceful:
    command: >-
      trap '[ -e stopped ] || sleep 6; touch stopped; echo $USER >> /srv/stopped; exit 1' TERM;
      [ -e stopped ] && exit; touch started; sleep 999 & wait
    retry: {times: 1, delay: 1s}
