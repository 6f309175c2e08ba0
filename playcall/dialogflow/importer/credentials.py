"""Turns credentials into references, and keeps every copy of one out of what is written."""

import base64
import json
import re
from typing import Any
from urllib.parse import quote, unquote

from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.dialogflow.importer.names import variable
from playcall.dialogflow.importer.report import ImportReport, Section
from playcall.playbooks.tree import map_children

REMOVED = "REMOVED"
TAKEN_OUT = f"A credential was taken out, and `{REMOVED}` may stand in its place. Use `auth` or `headers`"
NAMES_A_SECRET = re.compile(
    r"(api|access|secret|private|subscription|functions|app|auth)[-_ ]?key$|^key$|secret$|passw(or)?d$"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)token$|authori[sz]ation$|signature$|^appid$|^cookie$",
    re.IGNORECASE,
)
_WELL_KNOWN = (
    r"AIza[\w-]{35}|ya29\.[\w.-]{20,}|\b(?:sk|rk)[-_](?=[\w-]*\d)[\w-]{20,}|\bxox[a-z]-[\w-]{10,}"
    r"|\bgh[pousr]_\w{30,}|\bAKIA[0-9A-Z]{16}|\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"
    r"|(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----"
)
_LOGIN = re.compile(r"(?<=://)([^\s/?#:@\"']*)(?::([^\s/?#\"']*))?@")
_HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_TOKEN_IN_PATH = re.compile(
    r"(?<=/)(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?=[\w-]*[A-Za-z0-9]{12})[\w-]{20,}", re.ASCII
)
_GOOGLE_TOKENS = {"ID_TOKEN": "id", "ACCESS_TOKEN": "access", "NONE": None}
_FROM_SESSION = re.compile(r"(?:Bearer )?\$session\.params\.([\w-]+)")
_CODE = re.compile(r"(\w+ )?(?=[^\s$]*\d)[^\s$]{16,}")
_ORDINARY = re.compile(r".{1,5}|[A-Za-z _-]{1,15}|\d{1,7}")


class CredentialFilter:
    def __init__(self, report: ImportReport) -> None:
        self._report = report
        self._variables: set[str] = set()
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def setting(self, owner: str, suffix: str, what: str) -> Json:
        """A reference to a new environment variable, which the report asks the user to set."""
        name = variable(owner, suffix)
        while name in self._variables:
            name += "_2"
        self._variables.add(name)
        self._report.add(Section.SUPPLY, f"Set `{name}` to {what} of `{owner}`")
        return {"env": name}

    def secret(self, owner: str, suffix: str, what: str, value: str = "") -> Json:
        if found := _FROM_SESSION.fullmatch(value.strip()):
            message = f"Have your client send `{found[1]}` under a turn's `secrets`, not as a parameter"
            self._report.add(Section.SUPPLY, message, owner)
            return {"secret": found[1]}
        self.hide(value)
        return self.setting(owner, suffix, what)

    def hide(self, value: str) -> None:
        bare = re.sub(r"^(Bearer|Basic|Token) +", "", value.strip(), flags=re.IGNORECASE)
        if bare and "$session." not in bare:
            self._secrets |= {bare, quote(bare, safe=""), unquote(bare), json.dumps(bare)[1:-1]}
            self._pattern = None

    def scrub(self, value: Any) -> Any:
        """A copy of JSON without the credentials found so far, or any that have a well-known form."""
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if not isinstance(value, str):
            return map_children(value, lambda _, item: self.scrub(item))
        self._pattern = self._pattern or self._compile()
        without_logins = _LOGIN.sub(lambda found: "" if found[2] else found[0], value)
        return self._pattern.sub(lambda found: (found["before"] or "") + REMOVED, without_logins)

    def _compile(self) -> re.Pattern[str]:
        """A password that is an ordinary word or number is removed only as a schema's or a query's value."""
        secrets = sorted(self._secrets, key=len, reverse=True)
        words = "|".join(re.escape(each) for each in secrets if _ORDINARY.fullmatch(each)) or "(?!)"
        others = (re.escape(each) for each in secrets if not _ORDINARY.fullmatch(each))
        given = (
            rf"(?P<before>(?:default|const|enum|example)\W{{1,40}}?|[?&][\w-]{{1,40}}=)(?:{words})(?![\w-])"
        )
        return re.compile("|".join([*others, _WELL_KNOWN, given]))

    def hide_named(self, value: Any, key: str = "") -> None:
        """Hides each long code whose key names a credential, also in pairs such as `{name: token, value: ...}`."""
        if isinstance(value, list):
            for item in value:
                self.hide_named(item, key)
        elif isinstance(value, dict):
            labels = (each for each in ("key", "name", "parameter") if each in value and "value" in value)
            label = next(labels, None)
            for name, item in value.items():
                if name != label:
                    self.hide_named(item, str(value[label]) if label and name == "value" else name)
        elif isinstance(value, str) and NAMES_A_SECRET.search(key) and _CODE.fullmatch(value):
            self.hide(value)

    def without_named(self, value: Any, key: str = "") -> Any:
        """A request's body, without the fixed texts whose keys name a credential."""
        if isinstance(value, str) and value and NAMES_A_SECRET.search(key) and not value.startswith("$"):
            self.hide(value)
            return REMOVED
        in_list = isinstance(value, list)
        return map_children(value, lambda name, item: self.without_named(item, key if in_list else name))

    def without_login(self, owner: str, url: str) -> tuple[str, Json | None]:
        """The URL, and the `auth` that takes the place of a login in it."""
        if not (found := _LOGIN.search(url)):
            return url, None
        return _LOGIN.sub("", url, count=1), self.basic(owner, unquote(found[1]), unquote(found[2] or ""))

    def is_private(self, url: str) -> bool:
        """Whether a URL may itself be a credential, through its query or a long code in its path."""
        address, _, query = url.partition("?")
        tokens = _TOKEN_IN_PATH.findall(address.partition("://")[2])
        for name, _, value in (pair.partition("=") for pair in query.split("&")):
            tokens += [value] if NAMES_A_SECRET.search(name) or _TOKEN_IN_PATH.match(f"/{value}", 1) else []
        for token in tokens:
            self.hide(token)
        return bool(query or tokens)

    def basic(self, owner: str, username: str, password: str) -> Json:
        self.hide(base64.b64encode(f"{username}:{password}".encode()).decode() if password else username)
        user = self.setting(owner, "USERNAME", "the user name")
        secret = self.secret(owner, "PASSWORD", "the password", password)
        return {"basic": {"username": user, "password": secret}}

    def header(self, owner: str, name: str, value: str) -> str | Json:
        """Any header may be a credential, whatever it is called."""
        if name.lower() in _HARMLESS_HEADERS:
            return value
        is_secret = NAMES_A_SECRET.search(name) or _FROM_SESSION.fullmatch(value) or _CODE.fullmatch(value)
        return self.secret(owner, name, f"the header {name}", value if is_secret else "")

    def oauth(self, owner: str, config: JsonObject) -> Json:
        config.ignore("oauthGrantType", "secretVersionForClientSecret")
        url = config.text("tokenEndpoint")
        usable = url and not _LOGIN.search(url) and not self.is_private(url)
        client = {
            "token_url": url if usable else self.setting(owner, "TOKEN_URL", "the token endpoint"),
            "client_id": config.text("clientId") or self.setting(owner, "CLIENT_ID", "the client id"),
            "client_secret": self.secret(owner, "CLIENT_SECRET", "the secret", config.text("clientSecret")),
            "scopes": config.texts("scopes"),
        }
        return {"oauth": client}

    def google(self, owner: str, token: str) -> Json:
        message = "Set `GOOGLE_SERVICE_ACCOUNT_KEY` to the key of a service account that may call these"
        self._report.add(Section.SUPPLY, message, owner)
        return {"google": {"key": {"env": "GOOGLE_SERVICE_ACCOUNT_KEY"}, "token": token}}

    def common_auth(self, owner: str, config: JsonObject, agent_auth: JsonObject) -> Json | None:
        """The kinds of authentication that tools and webhooks both have."""
        token = agent_auth.choice("serviceAgentAuth", _GOOGLE_TOKENS)
        if config.part("oauthConfig").data:
            return self.oauth(owner, config.part("oauthConfig"))
        if config.part("serviceAccountAuthConfig").take("serviceAccount"):
            return self.google(owner, "access")
        return self.google(owner, token) if token else None
