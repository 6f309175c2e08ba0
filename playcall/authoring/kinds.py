"""The folders in which a file's key says which kind it is, and whose kinds other packages can add to."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from playcall.channels.registry import CHANNEL_KINDS
from playcall.core.registry import Registry
from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.base_tool import one_of
from playcall.playbooks.definitions.channel import StoredChannel, WebhookChannel
from playcall.playbooks.definitions.tool import BUILT_IN_TOOLS, ExternalTool
from playcall.tools.registry import TOOL_KINDS


class FolderKinds:
    def __init__(
        self,
        what: str,
        registry: Registry[Any],
        definitions: Mapping[str, type[Definition]],
        store: Callable[[str, Any], Definition],
    ) -> None:
        """`definitions` has the built-in kinds. `store` turns a key and a definition into what a release holds."""
        self._what, self._registry, self._definitions, self._store = what, registry, definitions, store
        self.built_in = one_of(what, definitions)

    def external_key(self, keys: Collection[str]) -> str | None:
        if self._definitions.keys().isdisjoint(keys):
            return next((key for key in keys if key in self._registry), None)
        return None

    def installed(self) -> Any:
        """The union of every kind's definition. Raises `SetupError`."""
        external = {key: kind.definition for key, kind in self._registry.external().items()}
        return one_of(self._what, {**self._definitions, **external}) if external else self.built_in

    def model_for(self, keys: Collection[str]) -> Any:
        """The model for a file with these keys. For a file of no known kind, its error lists all the kinds."""
        if key := self.external_key(keys):
            return self._registry[key].definition
        return self.installed() if self._definitions.keys().isdisjoint(keys) else self.built_in

    def stored(self, definition: Definition) -> Definition:
        keys = type(definition).model_fields
        if built_in := keys.keys() & self._definitions:
            return self._store(built_in.pop(), definition)
        own = (
            key
            for key in keys
            if key in self._registry and self._registry[key].definition is type(definition)
        )
        return self._store(next(own), definition)


KINDS = {
    "tools": FolderKinds(
        "a tool",
        TOOL_KINDS,
        BUILT_IN_TOOLS,
        lambda key, tool: tool if key in BUILT_IN_TOOLS else ExternalTool.of(key, tool),
    ),
    "channels": FolderKinds("a channel", CHANNEL_KINDS, {"webhook": WebhookChannel}, StoredChannel.of),
}
