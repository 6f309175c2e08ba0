"""How a tool proves who is calling. Tool files hold references to secrets, never the secrets."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from playcall.playbooks.definitions.base import Definition, FromEnvironment
from playcall.playbooks.definitions.base_tool import by_key


class FromConversation(Definition):
    """A customer's own credential, which the client application gave for the conversation."""

    secret: str
    """The credential's name."""


Secret = Annotated[
    FromEnvironment | FromConversation,
    by_key(
        "a secret is never written in a file: it is a reference, such as {env: SHOP_KEY}, that",
        env=FromEnvironment,
        secret=FromConversation,
    ),
]


class ApiKey(Definition):
    """Goes where the OpenAPI file's `apiKey` scheme says, unless a header, query or cookie is named here."""

    api_key: Secret
    """The key."""
    header: str | None = None
    """Send it in this header."""
    query: str | None = None
    """Send it in this query parameter."""
    cookie: str | None = None
    """Send it in this cookie."""

    @property
    def place(self) -> tuple[str, str] | None:
        """The location and name that the author has given for the key."""
        places = ((where, getattr(self, where)) for where in ("header", "query", "cookie"))
        return next(((where, name) for where, name in places if name), None)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(place is not None for place in (self.header, self.query, self.cookie)) > 1:
            raise ValueError("an API key goes in one of: header, query, cookie")
        return self


class Bearer(Definition):
    bearer: Secret
    """A bearer token."""


class Login(Definition):
    username: str | FromEnvironment | FromConversation
    """The account's name."""
    password: Secret
    """The account's password."""


class Basic(Definition):
    basic: Login
    """HTTP Basic authentication."""


class ClientCredentials(Definition):
    token_url: str | FromEnvironment
    """The token endpoint."""
    client_id: str | FromEnvironment
    """The client's id."""
    client_secret: Secret
    """The client's secret."""
    scopes: list[str] = []
    """The scopes to ask for."""
    audience: str | None = None
    """Sent to token endpoints that need one."""
    send_in: Literal["header", "body"] = "header"
    """Where the token endpoint expects the client's id and secret."""


class OAuth(Definition):
    oauth: ClientCredentials
    """OAuth's client credentials grant."""


class ServiceAccount(Definition):
    key: FromEnvironment
    """The variable that holds the service account's JSON key, or the path of its file."""
    token: Literal["access", "id"] = "access"
    """Google's own APIs take access tokens; Cloud Run and Cloud Functions take ID tokens."""
    scopes: list[str] = ["https://www.googleapis.com/auth/cloud-platform"]
    """The scopes of an access token."""
    audience: str | None = None
    """Of an ID token. Defaults to the scheme and host of the base URL."""


class Google(Definition):
    google: ServiceAccount
    """A Google service account. The metadata server is not used."""


Auth = Annotated[
    ApiKey | Bearer | Basic | OAuth | Google,
    by_key("`auth`", api_key=ApiKey, bearer=Bearer, basic=Basic, oauth=OAuth, google=Google),
]
