"""LangChain's and deepagents' own agents, on a scripted model."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from tests.agents import effect


class Scripted(BaseChatModel):
    """Asks to pay each invoice that the user names, and then reports; or, if `stubborn`, asks again."""

    stubborn: bool = False

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *args, **kwargs):
        reply = AIMessage("done")
        if self.stubborn or messages[-1].type == "human":
            invoices = next(m for m in reversed(messages) if m.type == "human").content.split()
            calls = [{"name": "pay", "args": {"invoice": name}, "id": f"{name}-{len(messages)}"} for name in invoices]
            reply = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def pay(invoice: str) -> str:
    """Pay an invoice."""
    effect(f"paid {invoice}")
    return "paid"


def _agent(checkpointer, allowed=("approve", "reject"), stubborn=False, **options):
    review = HumanInTheLoopMiddleware({"pay": {"allowed_decisions": list(allowed)}}, **options)
    return create_agent(Scripted(stubborn=stubborn), [pay], middleware=[review], checkpointer=checkpointer)


def batched(checkpointer):
    return _agent(checkpointer)


def per_call(checkpointer):
    return _agent(checkpointer, interrupt_mode="per_call")


def editable(checkpointer, **options):
    return _agent(checkpointer, allowed=["approve", "edit", "reject"], **options)


def editable_per_call(checkpointer):
    return editable(checkpointer, interrupt_mode="per_call")


@tool
def order(amount: float, pieces: int, address: dict[str, str], copies_to: list[str], reference: str | None) -> str:
    """Order goods."""
    effect(repr([amount, pieces, address, copies_to, reference]))
    return "ordered"


class Buyer(Scripted):
    def _generate(self, messages, *args, **kwargs):
        arguments = {"amount": 1999, "pieces": 2, "address": {"city": "Ulm"}, "copies_to": [], "reference": None}
        calls = [{"name": "order", "args": arguments, "id": "1"}, {"name": "pay", "args": {"invoice": "A1"}, "id": "2"}]
        reply = AIMessage("", tool_calls=calls[: int(messages[0].content)]) if len(messages) == 1 else AIMessage("done")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def buyer(checkpointer, **options):
    """It makes as many of its two calls as the user says."""
    warning = {"allowed_decisions": ["approve", "edit", "reject"], "description": "The supplier's account is new."}
    review = HumanInTheLoopMiddleware({"order": warning, "pay": True}, **options)
    return create_agent(Buyer(), [order, pay], middleware=[review], checkpointer=checkpointer)


def buyer_per_call(checkpointer):
    return buyer(checkpointer, interrupt_mode="per_call")


def approve_only(checkpointer):
    return _agent(checkpointer, allowed=["approve"])


def approve_only_per_call(checkpointer):
    return _agent(checkpointer, allowed=["approve"], interrupt_mode="per_call")


def respond_only(checkpointer):
    return _agent(checkpointer, allowed=["respond"])


def respond_only_per_call(checkpointer):
    return _agent(checkpointer, allowed=["respond"], interrupt_mode="per_call")


def stubborn(checkpointer):
    return _agent(checkpointer, stubborn=True)


def sync_only(checkpointer):
    middleware = [HumanInTheLoopMiddleware({"pay": True}), wrap_model_call(lambda request, handler: handler(request))]
    return create_agent(Scripted(), [pay], middleware=middleware, checkpointer=checkpointer)


def with_breakpoint(checkpointer):
    return create_agent(Scripted(), [pay], checkpointer=checkpointer, interrupt_before=["tools"])


def deep(checkpointer):
    from deepagents import create_deep_agent

    return create_deep_agent(model=Scripted(), tools=[pay], interrupt_on={"pay": True}, checkpointer=checkpointer)


class Talker(Scripted):
    def _generate(self, messages, *args, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("noted"))])


def talker(checkpointer):
    from deepagents import create_deep_agent

    return create_deep_agent(model=Talker(), checkpointer=checkpointer)
