# Every period divides a minute, so that the judge can list the slots by arithmetic.
defaults:
  grace: 2s
  env: {FAKETIME: "+0", LC_ALL: C}  # jobs tell the true time, even on the host whose clock is wrong
queues: {single: 1}
schedules:
  every-slot: {every: 1s, misfire: all, command: [./job.sh, every-slot, 0.05, 0]}
  newest:     {every: 1s, misfire: once, jitter: 1s, command: [./job.sh, newest, 0.3, 0]}
  on-time:    {every: 2s, misfire: skip, command: [./job.sh, on-time, 0.6, 0]}
  too-long:   {every: 1s, command: [./job.sh, too-long, 2.5, 0]}
  left:       {every: 2s, lock: shared, overlap: queue, command: [./job.sh, shared, 0.4, 0]}
  right:      {every: 3s, lock: shared, overlap: queue, jitter: 2s, command: [./job.sh, shared, 0.4, 0]}
  replacing:  {every: 2s, overlap: replace, command: [./job.sh, replacing, 3, 0]}
  timing-out: {every: 3s, timeout: 1s, command: [./job.sh, timing-out, 600, 0]}
  failing:    {every: 5s, retry: {times: 1, delay: 1s}, on_failure: "true", command: [./job.sh, failing, 0.1, 7]}
  free:       {every: 1s, overlap: concurrent, command: [./job.sh, none, 1.5, 0]}
  limited-a:  {every: 2s, overlap: concurrent, queue: single, command: [./job.sh, single, 0.2, 0]}
  limited-b:  {every: 2s, overlap: concurrent, queue: single, command: [./job.sh, single, 0.2, 0]}
  forked:     {every: 2s, call: "os:execv", args: [job.sh, [job.sh, forked, "0.5", "0"]]}

  # Pipelines: a diamond whose steps fail now and then, a chain under one lock, and a slower dependent.
  extract:    {every: 3s, misfire: all, command: [./job.sh, extract, 0.1, 0/0/0/7]}
  transform:  {after: extract, only_if: "test $((RECUR_RUN_ID % 7)) != 0", command: [./job.sh, transform, 0.1, 0]}
  enrich:     {after: extract, retry: {times: 1, delay: 1s}, command: [./job.sh, enrich, 0.1, 0/7]}
  load:       {after: [transform, enrich, dump], command: [./job.sh, load, 0.1, 0]}
  report:     {every: 10s, misfire: all, after: load, command: [./job.sh, report, 0.1, 0]}
  dump:       {every: 4s, lock: backup, command: [./job.sh, backup, 0.2, 0]}
  compress:   {after: dump, lock: backup, command: [./job.sh, backup, 0.2, 0]}
  copy:       {after: compress, lock: backup, command: [./job.sh, backup, 0.2, 0]}
