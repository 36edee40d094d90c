"""Hands jobs to `code-runner mcp` with the official MCP client (pip install mcp).

Usage, in a repository: python3 mcp_client.py JOB...
Prints each job's result as a line of JSON.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def show(progress, total, message):
    print(message, file=sys.stderr)


async def call(client, tool, **arguments):
    reply = await client.call_tool(tool, arguments, progress_callback=show)
    if reply.is_error:
        raise RuntimeError(f"{tool}: {reply.content[0].text}")
    return reply.structured_content


async def until_done(client, tool, **arguments):
    while True:
        answer = await call(client, tool, **arguments)
        if answer["done"]:
            return answer["result"]


async def run(client, job):
    checked = await until_done(client, "check", job=job)
    if checked["status"] != "pass":
        return checked
    submitted = await call(client, "submit", job=job)
    return await until_done(client, "wait", job_id=submitted["job_id"])


async def main(paths):
    # Left alone, the client would pass the server no model key.
    server = StdioServerParameters(command="code-runner", args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        for path in paths:
            print(json.dumps(await run(client, Path(path).read_text())))


asyncio.run(main(sys.argv[1:]))
