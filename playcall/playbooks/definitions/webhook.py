"""`webhooks/NAME.yaml`: a service that a flow calls."""

from typing import Literal

from pydantic import Field, JsonValue

from playcall.playbooks.definitions.auth import ApiKey, Auth, FromConversation
from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment
from playcall.playbooks.definitions.guards import Guards
from playcall.playbooks.definitions.tool import HeaderName


class Flexible(Definition):
    """A request and a response of the service's own shape."""

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    path: str = Field("", pattern=r"^([/?]|$)")
    """Added to the webhook's `url`, such as `/orders/$session.params.id?full=1`. Values are escaped."""
    body: JsonValue = None
    """Sent as JSON. Its strings may hold references."""
    set: dict[str, str] = {}
    """Session parameters, each with the JSONPath of its value in the response."""


class Webhook(Definition):
    url: str | FromEnvironment
    description: str = ""
    timeout: Duration = 5
    auth: Auth | None = None
    headers: dict[HeaderName, str | FromEnvironment | FromConversation] = {}
    read_only: bool = False
    """It changes nothing, so it may be retried. Any other webhook is sent at most once."""
    guards: Guards | None = None
    disabled: bool = False
    """Flows carry on as if it had answered nothing."""
    flexible: Flexible | None = None
    """Left out, requests and responses have Dialogflow's standard format."""

    @property
    def key_place(self) -> tuple[str, str] | None:
        """Where an API key goes: by default, in the header X-API-Key."""
        if not isinstance(self.auth, ApiKey):
            return None
        places = ((place, getattr(self.auth, place)) for place in ("header", "query", "cookie"))
        return next(((place, name) for place, name in places if name), ("header", "X-API-Key"))
