# mypy: ignore-errors
"""A pipeline as an Airflow DAG. steps.json has the command, and each step with its upstreams."""

import json
import os
from datetime import datetime
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

FOLDER = Path(os.environ["AIRFLOW_HOME"])
COMMAND, STEPS = json.loads((FOLDER / "steps.json").read_text())

with DAG(
    "pipeline",
    schedule="@continuous",
    max_active_runs=1,
    start_date=datetime(2020, 1, 1),
    is_paused_upon_creation=False,
) as dag:
    for name, upstreams in STEPS:
        step = BashOperator(task_id=name, bash_command=COMMAND, cwd=str(FOLDER), do_xcom_push=False)
        step.set_upstream([dag.get_task(upstream) for upstream in upstreams])
