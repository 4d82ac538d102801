# mypy: ignore-errors
"""A pipeline as a DBOS workflow, run by the peers' interpreter: dbos_app.py COMMAND WIDTH…

The steps of a stage are gathered in one workflow, which spares it the polling of a queue.
"""

import asyncio
import subprocess
import sys
import time

from dbos import DBOS

COMMAND, *WIDTHS = sys.argv[1:]


@DBOS.step()
def step():
    subprocess.run(["/bin/sh", "-c", COMMAND], capture_output=True, check=True)


@DBOS.workflow()
def chain(length):
    for _ in range(length):
        step()


@DBOS.step()
async def concurrent_step():
    process = await asyncio.create_subprocess_shell(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    await process.communicate()


@DBOS.workflow()
async def stages(widths):
    for width in widths:
        await asyncio.gather(*(concurrent_step() for _ in range(width)))


async def repeat_stages(widths):
    while True:
        await stages(widths)
        await asyncio.sleep(0.5)


def main(widths):
    DBOS(config={"name": "pipeline", "system_database_url": "sqlite:///dbos.db"})
    DBOS.launch()
    if max(widths) > 1:
        asyncio.run(repeat_stages(widths))
    while True:
        chain(len(widths))
        time.sleep(0.5)


main([int(width) for width in WIDTHS])
