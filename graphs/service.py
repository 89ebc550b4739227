"""The purchase agent as a FastAPI service, with a guarded approval route and the sweeper's resume route.

DATABASE_URL=... RESUME_SECRET=... MANAGER_TOKEN=... FINANCE_TOKEN=... uvicorn graphs.service:app
"""

import os
import secrets
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from pydantic import BaseModel

from graphs.purchase import builder
from sweeper import AlreadyDecided, GuardUnavailable, ahandle_resume, guard

DSN, SECRET = os.environ["DATABASE_URL"], os.environ["RESUME_SECRET"]
TOKENS = {"manager": os.environ["MANAGER_TOKEN"], "finance": os.environ["FINANCE_TOKEN"]}
MAY_ANSWER = {"budget_approval": "manager", "payment_approval": "finance"}


class NewPurchase(BaseModel):
    po_id: str
    amount: int


class Answer(BaseModel):
    ok: bool


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings = {"autocommit": True, "row_factory": dict_row}
    async with AsyncConnectionPool(
        DSN, kwargs=settings, check=AsyncConnectionPool.check_connection, open=False
    ) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        app.state.graph = guard(builder.compile(checkpointer=saver), DSN)
        yield


app = FastAPI(lifespan=lifespan)


def caller(credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    """Stands in for your own authentication."""
    for role, token in TOKENS.items():
        if secrets.compare_digest(credentials.credentials.encode(), token.encode()):
            return role
    raise HTTPException(401, "unknown token")


Role = Annotated[str, Depends(caller)]


@app.post("/purchases")
async def start(purchase: NewPurchase, role: Role) -> dict[str, Any]:
    thread_id = str(uuid.uuid4())
    await app.state.graph.ainvoke({**purchase.model_dump(), "initiator": role}, _config(thread_id))
    return await show(thread_id, role)


@app.get("/purchases/{thread_id}")
async def show(thread_id: str, role: Role) -> dict[str, Any]:
    state = await app.state.graph.aget_state(_config(thread_id))
    if not state.values:
        raise HTTPException(404, "no such purchase")
    return {"thread_id": thread_id, **state.values, "questions": {item.id: item.value for item in state.interrupts}}


@app.post("/purchases/{thread_id}/questions/{interrupt_id}")
async def answer(thread_id: str, interrupt_id: str, given: Answer, role: Role) -> dict[str, Any]:
    question = (await show(thread_id, role))["questions"].get(interrupt_id)
    if question is None:
        raise HTTPException(409, "that question is not open")
    if MAY_ANSWER[question["type"]] != role:  # a thread id is no credential
        raise HTTPException(403, f"only {MAY_ANSWER[question['type']]} may answer this")
    reply = {"type": question["type"], "po_id": question["po_id"], "ok": given.ok}
    try:
        await app.state.graph.ainvoke(Command(resume={interrupt_id: reply}), _config(thread_id, actor=role))
    except AlreadyDecided as late:
        raise HTTPException(409, str(late)) from None
    except GuardUnavailable:
        raise HTTPException(503, "try again in a moment") from None
    return await show(thread_id, role)


@app.post("/sla/resume")
async def resume(request: Request) -> JSONResponse:
    body = await request.body()
    status, reply = await ahandle_resume(app.state.graph, body, request.headers, secret=SECRET, ledger_dsn=DSN)
    return JSONResponse(reply, status)


def _config(thread_id: str, **metadata: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread_id}, "metadata": metadata}
