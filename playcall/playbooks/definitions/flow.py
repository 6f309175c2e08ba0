"""`flows/NAME.yaml` and `route_groups/NAME.yaml`: pages and routes, for the steps that must be exact."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.handler import Response, Text, ToolCall, at_most_one
from playcall.playbooks.definitions.parameter import Parameter

START_PAGE = "START_PAGE"
CURRENT_PAGE = "CURRENT_PAGE"
PREVIOUS_PAGE = "PREVIOUS_PAGE"
SPECIAL_PAGES = (START_PAGE, CURRENT_PAGE, PREVIOUS_PAGE)


def _reason(handoff: str | None) -> str | None:
    return {"true": "", "false": None, "no": None}.get(str(handoff).lower(), handoff)


class ToolStep(ToolCall):
    result: str = ""
    """The session parameter, or `$flow.NAME`, that receives the tool's output."""


class Fulfillment(Response):
    """Runs in this order: set, tool, webhook, say, handoff. A call that fails stops the rest."""

    tool: ToolStep | None = None
    """Calls a tool that the worker runs. A flow cannot call a client function."""
    webhook: str = ""
    """Calls this webhook."""
    tag: str = ""
    """Tells the webhook why it is called."""
    handoff: Annotated[Text | None, AfterValidator(_reason)] = None
    """Escalates, for this reason (`true` gives none). A `say` beside it replaces the standard notice."""


class Transition(Fulfillment):
    """A fulfillment, and then at most one place to go."""

    description: str = ""
    """A note for authors."""
    page: str = ""
    """Goes to a page of this flow, or to START_PAGE, CURRENT_PAGE (entered again) or PREVIOUS_PAGE."""
    flow: str = ""
    """Runs this flow. If its start page has a route for the intent just matched, that route runs too."""
    playbook: str = ""
    """Runs this playbook, with the customer's last message and the parameters named like its inputs."""
    end_flow: Literal["OK", "CANCELLED", "FAILED", "ESCALATED"] | None = None
    """Returns to the caller in this state."""
    end_session: bool = False
    """Ends the conversation."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        at_most_one(self, "page", "flow", "playbook", "end_flow", "end_session")
        return self


class Route(Transition):
    """Taken when its intent is matched and its condition holds. With neither, it is always taken."""

    intent: str = ""
    """The intent that the customer's text must match."""
    when: Text = "true"
    """The condition that must hold."""


class RouteGroup(Definition):
    description: str = ""
    """A note for authors."""
    routes: list[Route] = []
    """Routes that any page can `include`. A flow's own group comes before a file of the same name."""


class FormField(Definition):
    """A session parameter that a page collects."""

    entity: str = "sys.any"
    """A file in entities/, or a system entity such as `sys.date`."""
    required: bool = True
    """A field that is not required is never asked for."""
    is_list: bool = False
    """Collects every mention in the answer."""
    default: JsonValue = None
    """The value of a field that is not required and was not given."""
    ask: Fulfillment = Fulfillment()
    """The question."""
    events: dict[str, Transition] = {}
    """Reprompts that replace the question, by event, such as `sys.no-match-1`."""


class Page(Definition):
    description: str = ""
    """What it is for. Playbooks that refer to a flow see the flow's description."""
    entry: Fulfillment = Fulfillment()
    """What runs on arrival."""
    form: dict[str, FormField] = {}
    """The session parameters to collect."""
    routes: list[Route] = []
    """What to do for an intent or a condition, in the order in which they are tried."""
    include: list[str] = []
    """Route groups, of the flow or of the agent, to try after `routes`."""
    events: dict[str, Transition] = {}
    """What to do for each event."""


class Flow(Page):
    """A flow is its own start page. Its intent routes and events apply on all of its pages."""

    inputs: dict[str, Parameter] = {}
    """What a playbook passes in. They become session parameters."""
    outputs: dict[str, Parameter] = {}
    """The session parameters that a calling playbook gets back."""
    threshold: float | None = Field(None, ge=0, le=1)
    """The least confidence in an intent that is a match: 0.4 by default, and 1 for exact phrases only."""
    route_groups: dict[str, RouteGroup] = {}
    """Named lists of routes for this flow's pages to `include`."""
    pages: dict[str, Page] = {}
    """The other pages, by name."""
