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
    webhook: str = ""
    tag: str = ""
    """Tells the webhook why it is called."""
    handoff: Annotated[Text | None, AfterValidator(_reason)] = None
    """Hands the conversation to a person, for this reason. `true` gives none."""


class Transition(Fulfillment):
    """A fulfillment, and then at most one place to go."""

    description: str = ""
    page: str = ""
    """A page of this flow, or START_PAGE, CURRENT_PAGE or PREVIOUS_PAGE."""
    flow: str = ""
    playbook: str = ""
    end_flow: Literal["OK", "CANCELLED", "FAILED", "ESCALATED"] | None = None
    """Returns to the caller in this state."""
    end_session: bool = False

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        at_most_one(self, "page", "flow", "playbook", "end_flow", "end_session")
        return self


class Route(Transition):
    """Taken when its intent is matched and its condition holds. With neither, it is always taken."""

    intent: str = ""
    when: Text = "true"


class RouteGroup(Definition):
    description: str = ""
    routes: list[Route] = []


class FormField(Definition):
    """A session parameter that a page collects."""

    entity: str = "sys.any"
    """A file in entities/, or a system entity such as `sys.date`."""
    required: bool = True
    is_list: bool = False
    default: JsonValue = None
    """For a field that is not required."""
    ask: Fulfillment = Fulfillment()
    events: dict[str, Transition] = {}
    """Reprompts, by event: `sys.no-match-1`, `sys.no-match-default`, `sys.no-input-default` and so on."""


class Page(Definition):
    description: str = ""
    entry: Fulfillment = Fulfillment()
    form: dict[str, FormField] = {}
    routes: list[Route] = []
    include: list[str] = []
    """Route groups, of the flow or of the agent, to try after `routes`."""
    events: dict[str, Transition] = {}


class Flow(Page):
    """A flow is its own start page. Its intent routes and events apply on all of its pages."""

    inputs: dict[str, Parameter] = {}
    """What a playbook passes in. They become session parameters."""
    outputs: dict[str, Parameter] = {}
    """The session parameters that a calling playbook gets back."""
    threshold: float | None = Field(None, ge=0, le=1)
    """The least confidence in an intent that is a match: 0.4 by default, and 1 for exact phrases only."""
    route_groups: dict[str, RouteGroup] = {}
    pages: dict[str, Page] = {}
