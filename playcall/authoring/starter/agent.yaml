# yaml-language-server: $schema=.schemas/agent.json
name: NAME
start: support
instructions: Be friendly and brief.
