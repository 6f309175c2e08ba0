"""`webhooks/NAME.yaml`: a service that a flow calls."""

from typing import Literal

from pydantic import Field, JsonValue

from playcall.playbooks.definitions.auth import Auth, FromConversation
from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment
from playcall.playbooks.definitions.guards import Guards
from playcall.playbooks.definitions.tool import HeaderName


class Flexible(Definition):
    """A request and a response of the service's own shape."""

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    """The HTTP method."""
    path: str = Field("", pattern=r"^([/?]|$)")
    """Added to the webhook's `url`, such as `/orders/$session.params.id?full=1`. Values are escaped."""
    body: JsonValue = None
    """Sent as JSON. Its strings may hold references."""
    set: dict[str, str] = {}
    """Session parameters, each with the JSONPath of its value in the response."""


class Webhook(Definition):
    url: str | FromEnvironment
    """Where it is called."""
    description: str = ""
    """A note for authors."""
    timeout: Duration = 5
    """How long one attempt may take."""
    auth: Auth | None = None
    """How it signs in. An API key goes in `X-API-Key` by default."""
    headers: dict[HeaderName, str | FromEnvironment | FromConversation] = {}
    """Sent with every request."""
    read_only: bool = False
    """It changes nothing, so it may be retried. Any other webhook is sent at most once."""
    guards: Guards | None = None
    """What must be true before it is sent."""
    disabled: bool = False
    """Flows carry on as if it had answered nothing."""
    flexible: Flexible | None = None
    """Left out, requests and responses have Dialogflow's standard format."""
