"""Every operation, under /api/v1."""

from recur.api.selection import Selection
from recur.http.client import Client
from recur.http.operation import Operation
from recur.http.shapes import ADD_FIELDS, RESCHEDULE_FIELDS

SECTIONS = {
    "One schedule": [
        Operation("GET", "/schedules/{name}", Client.show),
        Operation("PUT", "/schedules/{name}", Client.add, ADD_FIELDS),
        Operation("DELETE", "/schedules/{name}", Client.remove),
        Operation("GET", "/schedules/{name}/why", Client.why),
        Operation("GET", "/schedules/{name}/logs", Client.latest_logs),
        Operation("GET", "/schedules/{name}/next", Client.next),
        Operation("GET", "/schedules/{name}/gaps", Client.gaps),
        Operation("GET", "/schedules/{name}/runs", Client.list_runs),
        Operation("GET", "/schedules/{name}/events", Client.list_events),
        Operation("POST", "/schedules/{name}/trigger", Client.trigger),
        Operation("POST", "/schedules/{name}/pause", Client.pause),
        Operation("POST", "/schedules/{name}/resume", Client.resume),
        Operation("POST", "/schedules/{name}/skip", Client.skip),
        Operation("POST", "/schedules/{name}/reschedule", Client.reschedule, RESCHEDULE_FIELDS),
        Operation("POST", "/schedules/{name}/reevaluate", Client.reevaluate),
        Operation("POST", "/schedules/{name}/backfill", Client.backfill),
        Operation("POST", "/schedules/{name}/cancel", Client.cancel_schedule),
        Operation("POST", "/schedules/{name}/restart", Client.restart),
        Operation("POST", "/schedules/{name}/dismiss", Client.dismiss_failures),
    ],
    "Lists": [
        Operation("GET", "/schedules", Client.list_schedules),
        Operation("GET", "/runs", Client.list_runs),
        Operation("GET", "/events", Client.list_events),
        Operation("GET", "/status", Client.status),
        Operation("GET", "/trouble", Client.trouble),
        Operation("GET", "/next", Client.next),
        Operation("GET", "/outlook", Client.outlook),
        Operation("GET", "/gaps", Client.gaps),
        Operation("GET", "/why", Selection.why),
        Operation("GET", "/logs", Selection.logs),
        Operation("GET", "/jobs", Client.list_jobs),
        Operation("GET", "/runners", Client.runners),
    ],
    "Runs and one-offs": [
        Operation("GET", "/runs/{run_id}", Client.show_run),
        Operation("GET", "/runs/{run_id}/logs", Client.run_logs),
        Operation("POST", "/runs/{run_id}/requeue", Client.requeue),
        Operation("POST", "/runs/{run_id}/cancel", Client.cancel_run),
        Operation("POST", "/jobs/{name}/trigger", Client.trigger),
        Operation("GET", "/one-offs", Client.show_one_off),
        Operation("POST", "/one-offs", Client.book),
        Operation("POST", "/one-offs/cancel", Client.cancel_one_off),
    ],
    "Several schedules": [
        Operation("POST", "/apply", Client.apply_schedules),
        Operation("POST", "/trigger", Selection.trigger),
        Operation("POST", "/pause", Selection.pause),
        Operation("POST", "/resume", Selection.resume),
        Operation("POST", "/skip", Selection.skip),
        Operation("POST", "/reschedule", Selection.reschedule, RESCHEDULE_FIELDS),
        Operation("POST", "/reevaluate", Selection.reevaluate),
        Operation("POST", "/backfill", Selection.backfill),
        Operation("POST", "/cancel", Selection.cancel),
        Operation("POST", "/restart", Selection.restart),
        Operation("POST", "/remove", Selection.remove),
        Operation("POST", "/requeue-failed", Selection.requeue_failed),
        Operation("POST", "/dismiss", Client.dismiss_failures),
        Operation("POST", "/notify-test", Client.notify_test),
    ],
    "The whole state": [
        Operation("POST", "/pause-all", Client.pause_all),
        Operation("POST", "/resume-all", Client.resume_all),
        Operation("POST", "/requeue-all-failed", Client.requeue_failed),
        Operation("POST", "/alerts/discard", Client.discard_undelivered),
        Operation("POST", "/runners/{id_or_host}/release", Client.release),
    ],
}
OPERATIONS = [operation for section in SECTIONS.values() for operation in section]
