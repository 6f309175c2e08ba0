"""What a package needs to add a model provider, a tool kind or a channel. See docs/guides/extending.md.

Each name is imported when it is first used. Type checkers read extensions.pyi.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "channels.protocol": "Channel ChannelKind NotDelivered Outgoing",
    "core.errors": "DefinitionError SetupError",
    "core.messages": "Message",
    "core.model_messages": "Answer Call ModelMessage Prompt ResultMessage Usage UserMessage",
    "models.protocol": "BadCredentials Blocked Model ModelError ModelUnavailable PromptTooLong UnknownModel",
    "models.registry": "Provider",
    "playbooks.definitions.auth": "FromConversation",
    "playbooks.definitions.base": "FromEnvironment",
    "playbooks.definitions.channel": "ChannelDefinition",
    "playbooks.definitions.tool": "ToolDefinition",
    "playbooks.release": "Action",
    "tools.protocol": "CallContext ToolDescription NotSent Resources Runner Throttled ToolError ToolKind Uncertain",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"playcall.{_MODULES[name]}"), name)
