"""Turns a Dialogflow CX export into an agent folder. It contacts no server."""
