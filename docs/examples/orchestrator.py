"""Submits a job, and resubmits it for as long as its course correction holds a
patch that needs no approval. Prints the last result.

    pip install nats-py
    NATS_URL=nats://orchestrator:PASSWORD@host:4222 python3 orchestrator.py job.json
"""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path
from typing import Any

import nats
from nats.js import JetStreamContext

MAX_SUBMISSIONS = 3


def merge_patch(target: Any, patch: Any) -> Any:
    """Applies an RFC 7386 merge patch."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


async def run(js: JetStreamContext, job: dict[str, Any]) -> dict[str, Any]:
    """Submits the job under a new job_id, and waits for its result."""
    job_id = uuid.uuid4().hex
    await js.publish("coderunner.tasks.default", json.dumps(job | {"job_id": job_id}).encode())
    # The result is stored, so neither a quick job nor a reconnection can hide it.
    results = await js.subscribe(f"coderunner.results.{job_id}", stream="CODERUNNER_RESULTS", ordered_consumer=True)
    try:
        return json.loads((await results.next_msg(timeout=None)).data)
    finally:
        await results.unsubscribe()


async def orchestrate(url: str, job: dict[str, Any]) -> dict[str, Any]:
    async with await nats.connect(url, inbox_prefix="_INBOX_orchestrator") as nc:
        for _ in range(MAX_SUBMISSIONS):
            result = await run(nc.jetstream(), job)
            correction = result.get("course_correction")
            if not correction or not correction.get("plan_patch") or correction["needs_approval"]:
                break
            print(f"{correction['reason']}: applying {json.dumps(correction['plan_patch'])}", file=sys.stderr)
            job = merge_patch(job, correction["plan_patch"])
    return result


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("NATS_URL"):
        sys.exit("usage: NATS_URL=nats://... orchestrator.py JOB.json")
    last = asyncio.run(orchestrate(os.environ["NATS_URL"], json.loads(Path(sys.argv[1]).read_bytes())))
    print(json.dumps(last))
    sys.exit(0 if last["status"] == "pass" else 1)
