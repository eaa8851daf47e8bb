"""Submits a job through the generated client, waits for it, and prints what it has read as JSON."""

import json
import os

from heddle_client import AuthenticatedClient
from heddle_client.api.default import get_job, list_containers, list_jobs, list_nodes, list_queues, submit_job
from heddle_client.models import JobFile, JobState

client = AuthenticatedClient(base_url=os.environ["HEDDLE_URL"], token=os.environ["HEDDLE_TOKEN"])
job_file = JobFile(name="from-python", command=["sh", "-c", "exit 3"], resources="memory=64Mi")
job_id = submit_job.sync(client=client, body=job_file, idempotency_key="once").id

job = get_job.sync(job_id, client=client)
while job.state in (JobState.PENDING, JobState.RUNNING):
    job = get_job.sync(job_id, client=client, wait_ms=2000)

read = {
    "repeat": submit_job.sync(client=client, body=job_file, idempotency_key="once").id == job_id,
    "state": job.state.value,
    "exitCode": job.exit_code,
    "names": [one.name for one in list_jobs.sync(client=client).jobs],
    "ends": [one.end.reason.value for one in list_containers.sync(job_id, client=client).containers],
    "nodes": [one.state.value for one in list_nodes.sync(client=client).nodes],
    "firstQueue": list_queues.sync(client=client).queues[0].path,
    "refusal": get_job.sync(job_id + 1000, client=client).error.code,
}
print(json.dumps(read))
