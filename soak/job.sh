#!/bin/bash
# job.sh LOCK SECONDS STATUS: write to the ledger what happens, as seen from inside.
# A STATUS such as 0/0/7 is one of those, by chance.
note() { echo "$1 $RECUR_SCHEDULE $RECUR_SLOT $RECUR_ORIGIN $RECUR_RUN_ID $RECUR_ATTEMPT $2" >> ledger; }

note start "$EPOCHREALTIME"
if [ "$1" != none ]; then
    # The kernel is the witness: this lock is held for exactly as long as some process of the job lives.
    exec 9> "$1.lock"
    flock --nonblock 9 || note clash "$1"
fi
sleep "$2"
echo "run $RECUR_RUN_ID"
IFS=/ read -ra statuses <<< "$3"
status=${statuses[RANDOM % ${#statuses[@]}]}
note end "$status"
exit "$status"
