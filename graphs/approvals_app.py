"""An app with an approvals list of its own. It knows the sweeper only by its events and its API.

DATABASE_URL=... SWEEPER_URL=... APP_KEY=... EVENT_SECRET=... uvicorn graphs.approvals_app:app

policies/team.yaml is the sweeper's side of it.
"""

import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import httpx
from fastapi import Body, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from standardwebhooks import Webhook, WebhookVerificationError

from graphs.transfer import builder
from sweeper import guard

User = Annotated[str, Header(alias="x-user")]  # stands in for your own sign-in
sweeper = httpx.AsyncClient(
    base_url=os.environ["SWEEPER_URL"], headers={"authorization": f"Bearer {os.environ['APP_KEY']}"}, timeout=60
)
latest: dict[str, dict[str, Any]] = {}  # the newest event of each transfer's one wait. Yours would be in a table.


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncPostgresSaver.from_conn_string(dsn := os.environ["DATABASE_URL"]) as saver:
        await saver.setup()
        app.state.graph = guard(builder.compile(checkpointer=saver), dsn, on_input="refuse")
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/transfers")
async def start(user: User, amount: Annotated[int, Body()], payee: Annotated[str, Body()]) -> dict[str, str]:
    config = {"configurable": {"thread_id": (thread_id := str(uuid.uuid4()))}}
    await app.state.graph.ainvoke({"amount": amount, "payee": payee, "initiator": user}, config)
    return {"thread_id": thread_id}


@app.get("/transfers/{thread_id}")
async def show(thread_id: str, user: User) -> Any:
    state = await app.state.graph.aget_state({"configurable": {"thread_id": thread_id}})
    return {**state.values, "approval": latest.get(thread_id, {}).get("event")}


@app.post("/events")
async def hear(request: Request) -> None:
    """An event can come twice, or after a later one. So only a higher `sequence` counts."""
    try:
        event = Webhook(os.environ["EVENT_SECRET"].encode()).verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401) from None
    data = {**event["data"], "event": event["type"]}
    if data.get("sequence", 0) > latest.get(data["thread_id"], {"sequence": 0})["sequence"]:
        latest[data["thread_id"]] = data


@app.get("/approvals")
async def approvals(user: User, page: int = 1) -> list[dict[str, Any]]:
    """`shown` is all that the person has to see, and the audit records it as what they saw."""
    own = (await sweeper.get("/api/waits", params={"assignee": user, "page": page})).raise_for_status().json()["waits"]
    threads = [(await sweeper.get("/api/thread", params={"id": wait["thread_id"]})).raise_for_status() for wait in own]
    waits = (wait for thread in threads for wait in thread.json()["waits"] if wait["choices"])
    return [
        {name: wait[name] for name in ("thread_id", "wait_id", "digest", "requester", "shown", "approvals")}
        for wait in waits
    ]


@app.post("/approvals/{thread_id}/{wait_id}")
async def decide(
    thread_id: str, wait_id: str, user: User, choice: Annotated[str, Body()], digest: Annotated[str, Body()]
) -> JSONResponse:
    """`digest` is that of the list which the person saw, so they cannot approve an amount that has changed since."""
    answer = {"thread_id": thread_id, "wait_id": wait_id, "digest": digest, "person": user, "choice": choice}
    reply = await sweeper.post("/api/answer", json=answer)
    return JSONResponse(reply.json(), reply.status_code)
