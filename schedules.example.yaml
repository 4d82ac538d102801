# A tour of recur. These jobs only print, so the file is safe to run as it is.
# docs/keys.md describes every key.

defaults:
  timezone: Europe/Rome
  timeout: 10m

queues: {heavy: 1}

calendars:
  office:
    weekdays: [sat, sun]
    dates: [2027-12-24, 2027-08-09..2027-08-20]

jobs:
  count-files:                    # shared by two schedules below
    command: ls "$1" | wc -l
    queue: heavy

schedules:
  heartbeat:
    every: 10s
    first_run: now
    command: echo "alive at $RECUR_SLOT"

  disk-space:
    cron: "*/15 * * * *"
    command: [df, -h, .]          # a list runs with no shell
    retry: {times: 2, delay: 10s}

  hourly-rollup:
    cron: 5 * * * *
    misfire: all                  # after downtime, each missed hour gets its own run
    command: echo "rolling up from ${RECUR_SINCE:-the start} to $RECUR_SLOT"

  print-month:
    rrule: FREQ=MONTHLY;BYDAY=1MO;BYHOUR=6;BYMINUTE=0;BYSECOND=0
    call: calendar:prmonth        # any Python function, as module:function
    args: [2027, 12]

  payroll:                        # the 27th, or the workday before it
    every: month
    days: 27
    at: 10:00
    exclude: office
    shift: previous
    env: {LEDGER: "010"}
    command: echo "paying from ledger $LEDGER"
    on_failure: echo "payroll failed in run $RECUR_RUN_ID"

  count-here: {every: weekday, at: ["08:30", "17:30"], job: count-files, args: [.]}
  count-etc: {cron: 0 4 * * SUN, jitter: 5m, job: count-files, args: [/etc]}
