"""A valid request in each format, and the changes to it that break each rule.

A change maps a dotted path in the body to its new value. A path one past the end of a list adds to the list.
The keys "PATH" and "HEADERS" change the request around the body.
"""

import copy

GONE = object()
"""As a value: remove the field."""
ENCODED_PLACEHOLDER = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
FUNCTION = {"name": "get_order", "description": "Looks up an order.", "parameters": SCHEMA}
CALL_ID = "a1b2c3d4e"


def changed(body, changes):
    body = copy.deepcopy(body)
    for path, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        place = body
        for step in steps:
            place = place[step] if isinstance(step, int) else place.setdefault(step, {})
        if value is GONE:
            del place[last]
        elif isinstance(last, int):
            place[last : last + 1] = [copy.deepcopy(value)]
        else:
            place[last] = copy.deepcopy(value)
    return body


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


_CALL = {"id": CALL_ID, "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        user("Where is A-1?"),
        {"role": "assistant", "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": CALL_ID, "content": "shipped"},
    ],
    "tools": [{"type": "function", "function": FUNCTION}],
}
NATIVE_OLLAMA = changed(CHAT, {"messages.2.tool_calls.0.function.arguments": {}, "stream": False})
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        user("Where is A-1?"),
        {"type": "function_call", "call_id": CALL_ID, "name": "get_order", "arguments": "{}"},
        {"type": "function_call_output", "call_id": CALL_ID, "output": "shipped"},
    ],
    "tools": [{"type": "function", **FUNCTION}],
    "store": False,
}
MESSAGES = {
    "max_tokens": 4096,
    "system": "Be brief.",
    "messages": [
        user("Where is A-1?"),
        assistant([{"type": "tool_use", "id": CALL_ID, "name": "get_order", "input": {}}]),
        user([{"type": "tool_result", "tool_use_id": CALL_ID, "content": "shipped"}]),
    ],
    "tools": [{"name": "get_order", "input_schema": SCHEMA}],
}
CONVERSE = {
    "system": [{"text": "Be brief."}],
    "messages": [
        user([{"text": "Where is A-1?"}]),
        assistant([{"toolUse": {"toolUseId": CALL_ID, "name": "get_order", "input": {}}}]),
        user([{"toolResult": {"toolUseId": CALL_ID, "content": [{"text": "shipped"}]}}]),
    ],
    "toolConfig": {"tools": [{"toolSpec": {"name": "get_order", "inputSchema": {"json": SCHEMA}}}]},
}
CONTENTS = {
    "systemInstruction": {"parts": [{"text": "Be brief."}]},
    "contents": [
        {"role": "user", "parts": [{"text": "Where is A-1?"}]},
        {
            "role": "model",
            "parts": [{"functionCall": {"name": "get_order"}, "thoughtSignature": ENCODED_PLACEHOLDER}],
        },
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "get_order", "response": {"output": "shipped"}}}],
        },
    ],
    "tools": [{"functionDeclarations": [{"name": "get_order", "parametersJsonSchema": SCHEMA}]}],
}
VERTEX = "/v1beta1/projects/shop/locations/global/publishers/google/models/{model}:generateContent"

# Each endpoint's provider, path and valid body.
ENDPOINTS = {
    "gemini": ("gemini", "/v1/models/{model}:generateContent", CONTENTS),
    "vertex": ("vertex", VERTEX, CONTENTS),
    "openai": ("openai", "/v1/responses", RESPONSES),
    "openai-chat": (
        "openai",
        "/v1/chat/completions",
        CHAT | {"model": "gpt-6-luna", "reasoning_effort": "none"},
    ),
    "azure": ("azure", "/openai/v1/responses", RESPONSES),
    "azure-chat": ("azure", "/openai/v1/chat/completions", CHAT | {"reasoning_effort": "none"}),
    "anthropic": ("anthropic", "/v1/messages", MESSAGES),
    "anthropic-chat": ("anthropic", "/v1/chat/completions", CHAT),
    "bedrock": ("bedrock", "/model/{model}/converse", CONVERSE),
    "ollama": ("ollama", "/api/chat", NATIVE_OLLAMA),
    "ollama-chat": ("ollama", "/v1/chat/completions", CHAT),
    "openrouter": ("openrouter", "/api/v1/chat/completions", CHAT),
    "deepseek": ("deepseek", "/v1/chat/completions", changed(CHAT, {"messages.2.reasoning_content": ""})),
    "mistral": ("mistral", "/v1/chat/completions", CHAT),
    "template": ("template", "/v1/chat/completions", CHAT),
}

_WRONG_KEY = ("credentials", {"HEADERS": {"authorization": "Bearer wrong", "x-goog-api-key": "wrong"}})
_NO_MODEL = ("unknown_model", {"model": "no-such-model"})
_DECLARED = "tools.0.functionDeclarations.0"
_SIGNATURE = "contents.1.parts.0.thoughtSignature"
_RESULT = "contents.2.parts.0.functionResponse"
_THINKING = "generationConfig.thinkingConfig"
_HAIKU = "claude-haiku-4-5"
_NOVA = "us.amazon.nova-pro-v1:0"
_LLAMA = "us.meta.llama4-maverick-17b-instruct-v1:0"
_CACHE_POINT = {"cachePoint": {"type": "default"}}
_MARKED = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
_REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}

# The rules that need an earlier answer have tests of their own.
REFUSED = {
    "gemini": [
        _WRONG_KEY,
        _NO_MODEL,
        ("unknown_model", {"model": "gemini-2.0-flash"}),
        ("alias_on_v1", {"model": "gemini-flash-latest"}),
        ("not_a_chat_model", {"model": "gemini-3.1-flash-image"}),
        ("function_name", {f"{_DECLARED}.name": "3d_secure"}),
        ("unknown_field", {"generationConfig.maxTokens": 5}),
        (
            "openapi_schema",
            {_DECLARED: {"name": "f", "parameters": SCHEMA | {"additionalProperties": False}}},
        ),
        ("openapi_schema", {_DECLARED: {"name": "f", "parameters": {"properties": {"n": {"enum": [1]}}}}}),
        ("top_level_schema", {f"{_DECLARED}.parametersJsonSchema.type": "string"}),
        ("search_with_functions", {"tools.1": {"google_search": {}}}),
        (
            "calling_config_without_functions",
            {"tools": GONE, "toolConfig.functionCallingConfig.mode": "AUTO"},
        ),
        ("thinking_level", {f"{_THINKING}.thinking_level": "MINIMAL"}),
        ("thinking_level", {"model": "gemini-2.5-pro", f"{_THINKING}.thinkingLevel": "LOW"}),
        ("thinking_budget", {f"{_THINKING}.thinkingBudget": 0}),
        ("penalties", {"generationConfig.presencePenalty": 0.5}),
        ("empty_content", {"contents.0.parts.0.text": ""}),
        ("ends_with_model_turn", {"contents.3": {"role": "model", "parts": [{"text": "Hi"}]}}),
        ("call_turn_order", {"contents.0": GONE}),
        ("calls_and_results_pair", {"contents.2.parts.0": {"text": "Well?"}}),
        ("calls_and_results_pair", {f"{_RESULT}.id": "other"}),
        ("struct_fields", {f"{_RESULT}.response": "shipped"}),
        ("ref_in_result", {f"{_RESULT}.response.output": [{"$ref": "#/a"}]}),
        ("missing_signature", {_SIGNATURE: GONE}),
        ("corrupted_signature", {_SIGNATURE: "bWFkZSB1cA=="}),
    ],
    "vertex": [
        _WRONG_KEY,
        ("other_project", {"PATH": VERTEX.replace("shop", "other")}),
        ("unknown_model", {"model": "gemini-flash-latest"}),
        ("unknown_model", {"PATH": VERTEX.replace("global", "us-central1")}),
        ("call_id_on_v1", {"PATH": VERTEX.replace("v1beta1", "v1"), f"{_RESULT}.id": "a"}),
        ("results_mixed_with_text", {"contents.2.parts.1": {"text": "Well?"}}),
        ("placeholder_not_encoded", {_SIGNATURE: "skip_thought_signature_validator"}),
    ],
    "openai": [
        _WRONG_KEY,
        _NO_MODEL,
        ("retired_model", {"model": "gpt-5-mini"}),
        ("not_a_chat_model", {"model": "gpt-realtime-2"}),
        ("reasoning_effort", {"reasoning.effort": "none"}),
        ("reasoning_effort", {"model": "gpt-4.1-mini", "reasoning.effort": "low"}),
        ("temperature_while_reasoning", {"temperature": 0}),
        ("call_id_length", {"input.1.call_id": "x" * 65}),
        ("prompt_cache_fields", {"model": "gpt-5.4-mini", "prompt_cache_options.mode": "explicit"}),
        ("unknown_field", {"max_tokens": 100}),
        ("item_shape", {"input.0.content": [{"type": "text", "text": "Hi"}]}),
        ("minimum_output_tokens", {"max_output_tokens": 15}),
        ("item_id_prefix", {"input.1.id": "call_1"}),
        ("calls_and_results_pair", {"input.2": GONE}),
        ("reasoning_not_stored", {"input.0": _REASONING}),
        ("encrypted_content", {"input.0": _REASONING | {"encrypted_content": "made up"}}),
        ("function_name", {"tools.0.name": "orders.get"}),
        ("top_level_schema", {"tools.0.parameters.anyOf": [{"required": ["id"]}]}),
        ("array_without_items", {"tools.0.parameters.properties.id.type": "array"}),
        ("invalid_schema", {"tools.0.parameters.properties.id.required": True}),
        ("strict_schema", {"tools.0.strict": True}),
    ],
    "openai-chat": [
        ("not_a_chat_model", {"model": "gpt-5.5-pro"}),
        ("unknown_field", {"thinking": {}}),
        ("request_shape", {"stream_options.include_usage": True}),
        ("max_tokens", {"max_tokens": 100}),
        ("too_many_functions", {"tools": CHAT["tools"] * 129}),
        ("tools_while_reasoning", {"reasoning_effort": GONE}),
        ("calls_and_results_pair", {"messages.3": user("Well?")}),
    ],
    "azure": [
        _WRONG_KEY,
        ("dated_api_version", {"PATH": "/openai/v1/responses?api-version=2024-10-21"}),
        ("deployment_not_found", {"model": "gpt-6.2-sol"}),
        ("temperature_while_reasoning", {"model": "support-bot", "temperature": 0}),
    ],
    "anthropic": [
        _WRONG_KEY,
        ("unknown_model", {"model": "claude-sonnet-4-20250514"}),
        ("required_field", {"max_tokens": GONE}),
        ("unknown_field", {"messages.0.name": "Ann"}),
        ("message_role", {"model": _HAIKU, "messages.0.role": "system"}),
        ("temperature_deprecated", {"temperature": 0}),
        ("sampling", {"model": _HAIKU, "temperature": 1.5}),
        ("output_limit", {"max_tokens": 200_000}),
        ("thinking_type", {"thinking.type": "disabled"}),
        ("thinking_type", {"model": _HAIKU, "thinking.type": "adaptive"}),
        ("thinking_fields", {"thinking": {"type": "adaptive", "block_binding": {}}}),
        ("thinking_budget", {"model": _HAIKU, "thinking": {"type": "enabled", "budget_tokens": 4096}}),
        ("effort", {"model": _HAIKU, "output_config.effort": "low"}),
        ("forced_tool_choice", {"tool_choice.type": "any"}),
        ("function_name", {"tools.0.name": "orders.get"}),
        ("top_level_schema", {"tools.0.input_schema.oneOf": [{}]}),
        ("property_key", {"tools.0.input_schema.properties.page[size]": {}}),
        ("invalid_schema", {"tools.0.input_schema.properties.id.exclusiveMinimum": True}),
        ("strict_schema", {"tools.0.strict": True}),
        ("blank_text", {"messages.0.content": " \n"}),
        ("assistant_prefill", {"messages.3": assistant("It")}),
        ("call_id", {"messages.1.content.0.id": "call:1"}),
        ("call_arguments", {"messages.1.content.0.input": "{}"}),
        ("calls_and_results_pair", {"messages.1.content.0.id": "other"}),
        (
            "thinking_signature",
            {"messages.1.content.1": {"type": "thinking", "thinking": "", "signature": "x"}},
        ),
        ("cache_breakpoints", {"system": [_MARKED] * 4, "cache_control": {"type": "ephemeral"}}),
    ],
    "bedrock": [
        _WRONG_KEY,
        ("unknown_model", {"model": "eu.anthropic.claude-sonnet-5-6"}),
        ("needs_inference_profile", {"model": "anthropic.claude-sonnet-5-6"}),
        ("request_shape", {"toolConfig.tools.0.toolSpec.description": ""}),
        ("request_shape", {"toolConfig.tools.0.toolSpec.name": "x" * 65}),
        ("first_message_not_user", {"model": _NOVA, "messages.0": GONE}),
        ("roles_alternate", {"messages.3": user([{"text": "Well?"}])}),
        ("tool_config_required", {"toolConfig": GONE}),
        ("blank_text", {"messages.0.content.0.text": ""}),
        ("calls_and_results_pair", {"messages.2.content.0": {"text": "Well?"}}),
        ("json_not_an_object", {"messages.2.content.0.toolResult.content.0": {"json": [1]}}),
        ("results_mixed_with_text", {"model": _LLAMA, "messages.2.content.1": {"text": "Well?"}}),
        ("cache_point", {"model": _NOVA, "toolConfig.tools.1": _CACHE_POINT}),
        ("cache_point", {"model": _LLAMA, "system.1": _CACHE_POINT}),
        ("model_fields", {"model": _NOVA, "additionalModelRequestFields.thinking.type": "adaptive"}),
        ("temperature_deprecated", {"inferenceConfig.temperature": 0}),
    ],
    "ollama": [
        _NO_MODEL,
        ("missing_capability", {"model": "gemma3:1b"}),
        ("missing_capability", {"model": "llama3.2", "think": True}),
        ("thinking_level", {"think": "minimal"}),
        ("schema_types", {"tools.0.function.parameters.properties.id": True}),
        ("call_arguments", {"messages.2.tool_calls.0.function.arguments": "{}"}),
        ("content_type", {"messages.1.content": [{"type": "text", "text": "Hi"}]}),
        ("too_long_without_truncation", {"messages.1.content": "long " * 4000, "truncate": False}),
    ],
    "openrouter": [
        _WRONG_KEY,
        _NO_MODEL,
        ("mandatory_reasoning", {"reasoning.enabled": False}),
        ("reasoning_details_required", {"model": "google/gemini-3.8-flash"}),
        ("property_key", {"tools.0.function.parameters.properties.$filter": {}}),
        (
            "array_without_items",
            {"model": "openai/gpt-6-luna", "tools.0.function.parameters.properties.id.type": "array"},
        ),
    ],
    "deepseek": [
        _WRONG_KEY,
        _NO_MODEL,
        ("reasoning_effort", {"reasoning_effort": "off"}),
        ("reasoning_content_required", {"messages.2.reasoning_content": GONE}),
        ("forced_tool_choice", {"tool_choice": "required"}),
    ],
    "mistral": [
        _WRONG_KEY,
        _NO_MODEL,
        ("unknown_field", {"max_completion_tokens": 100}),
        ("reasoning_effort", {"reasoning_effort": "low"}),
        ("function_name", {"tools.0.function.name": "orders.get"}),
        ("call_id", {"messages.2.tool_calls.0.id": "call_1"}),
        ("role_order", {"messages.4": user("Well?")}),
        ("last_role", {"messages.4": assistant("It")}),
        ("calls_and_results_pair", {"messages.3": user("Well?")}),
        ("empty_assistant_message", {"messages.4": assistant(""), "messages.5": user("Well?")}),
    ],
    "template": [
        _WRONG_KEY,
        _NO_MODEL,
        ("roles_alternate", {"messages.4": user("Well?")}),
        ("context_window", {"messages.1.content": "long " * 30_000}),
    ],
}

# What one service refuses and another accepts, or what a rule might wrongly catch.
ACCEPTED = [
    ("gemini", {"model": "gemini-flash-latest", "PATH": "/v1beta/models/{model}:generateContent"}),
    ("gemini", {_SIGNATURE: "skip_thought_signature_validator", "contents.2.parts.1": {"text": "Well?"}}),
    ("gemini", {"model": "gemini-2.5-pro", _SIGNATURE: GONE}),
    (
        "gemini",
        {"model": "gemini-helium", f"{_THINKING}.thinkingBudget": 0, "generationConfig.temperature": 0},
    ),
    ("gemini", {f"{_RESULT}.response.output": '{"$ref": "#/a"}'}),
    ("openai", {"model": "gpt-6-luna", "reasoning.effort": "none", "temperature": 0}),
    ("openai", {"tools.0.parameters.properties.page[size]": {"anyOf": [{"type": "array", "items": {}}]}}),
    ("anthropic", {"model": "claude-sonnet-5-5", "thinking.type": "between_tools"}),
    ("anthropic", {"model": _HAIKU, "temperature": 0, "messages.3": user("Well?"), "tools": GONE}),
    ("bedrock", {"messages.0": GONE}),
    ("bedrock", {"messages.2.content.0.toolResult.content.0.text": ""}),
    ("bedrock", {"model": _NOVA, "system.1": _CACHE_POINT, "inferenceConfig.temperature": 0}),
    ("deepseek", {"messages.2.reasoning_content": GONE, "thinking.type": "disabled"}),
    ("deepseek", {"messages.2.reasoning_content": GONE, "reasoning_effort": "none"}),
    ("openrouter", {"model": "google/gemini-3.8-flash", "messages.4": user("Well?")}),
]
