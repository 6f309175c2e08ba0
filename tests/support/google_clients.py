"""Google's own clients, unmodified, each with an explicit credential and a loopback address."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from importlib import import_module

import grpc
from google.auth.credentials import AnonymousCredentials

from playcall.api.app import create_app
from playcall.cli.serving import address_of, listen, serving
from playcall.dialogflow.grpc_server import serving_grpc
from playcall.dialogflow.rest import google_routes
from playcall.dialogflow.wire import PACKAGES

PROJECT = "projects/p/locations/global"
AGENT = f"{PROJECT}/agents/0f5b1c52-6d0e-4f0c-9d57-3a1b2c4d5e6f"
DIRECT = [("grpc.enable_http_proxy", 0)]


class Client:
    """Runs each call in a thread, since the servers share the test's event loop."""

    def __init__(self, client, credential):
        self.raw, self.metadata = client, [("authorization", f"Bearer {credential}")] if credential else []

    def __getattr__(self, name):
        return partial(asyncio.to_thread, getattr(self.raw, name), metadata=self.metadata)


class Google:
    def __init__(self, url, address, stack):
        self.url, self.address, self._stack = url, address, stack

    def at(self, other):
        """Clients of the other's servers, which stay open when those stop."""
        return Google(other.url, other.address, self._stack)

    def client(self, service, version, transport="grpc", credential=None):
        kind = getattr(import_module(PACKAGES[version]), f"{service}Client")
        if transport == "rest":
            client = kind(
                transport="rest",
                credentials=AnonymousCredentials(),
                client_options={"api_endpoint": self.url},
            )
        else:
            channel = grpc.insecure_channel(self.address, DIRECT)
            client = kind(transport=kind.get_transport_class("grpc")(host=self.address, channel=channel))
        return Client(self._stack.enter_context(client), credential)

    def session(self, id, version="v3", transport="grpc", credential=None, agent=AGENT):
        return Session(self.client("Sessions", version, transport, credential), f"{agent}/sessions/{id}")

    def centre(self, version="v2", transport="grpc", credential=None):
        return Centre(*(self.client(name, version, transport, credential) for name in Centre.SERVICES))


class Session:
    def __init__(self, client, name):
        self.client, self.name = client, name

    def request(self, query, view=0, **settings):
        query = {"text": {"text": query}} if isinstance(query, str) else query
        query = {"language_code": "en"} | query
        return {"session": self.name, "query_input": query, "query_params": settings, "response_view": view}

    async def say(self, query, view=0, **settings):
        return (await self.client.detect_intent(self.request(query, view, **settings))).query_result

    async def stream(self, query, view=0, **settings):
        responses = await self.client.server_streaming_detect_intent(self.request(query, view, **settings))
        return await asyncio.to_thread(list, responses)

    async def listen(self, **payload):
        return await self.say({"event": {"event": "playcall.listen"}}, payload=payload)


class Centre:
    """What a contact centre's software holds."""

    SERVICES = ("Conversations", "Participants", "AnswerRecords")

    def __init__(self, conversations, participants, records):
        self.conversations, self.participants, self.records = conversations, participants, records

    async def create(self, id="", profile="default"):
        conversation = {"conversation_profile": f"{PROJECT}/conversationProfiles/{profile}"}
        return await self.conversations.create_conversation(
            {"parent": PROJECT, "conversation": conversation, "conversation_id": id}
        )

    async def join(self, id, role):
        request = {"parent": f"{PROJECT}/conversations/{id}", "participant": {"role": role}}
        return (await self.participants.create_participant(request)).name

    async def say(self, participant, text, **fields):
        request = {"participant": participant, "text_input": {"text": text, "language_code": "en"}}
        return await self.participants.analyze_content(request | fields)


@asynccontextmanager
async def google_apis(playcall, authenticate=None, grace=0):
    async with AsyncExitStack() as stack:
        clients = stack.enter_context(ExitStack())
        app, listener = create_app(playcall, authenticate=authenticate), listen()
        app.router.routes += google_routes(playcall, authenticate)
        await stack.enter_async_context(serving(app, listener, grace))
        address = await stack.enter_async_context(
            serving_grpc(playcall, authenticate, host="127.0.0.1", port=0, grace=grace)
        )
        yield Google(f"http://{address_of(listener)}", address, clients)


class Assistant:
    """One reactive stream of Google's async client."""

    def __init__(self, participant):
        self.participant, self._requests = participant, asyncio.Queue()

    @asynccontextmanager
    async def open(self, google, query, version="v2", credential=None):
        self._types = import_module(PACKAGES[version])
        kind = self._types.ParticipantsAsyncClient
        async with grpc.aio.insecure_channel(google.address, DIRECT) as channel:
            client = kind(
                transport=kind.get_transport_class("grpc_asyncio")(host=google.address, channel=channel)
            )
            self.send(participant=self.participant, text_input=query)
            metadata = [("authorization", f"Bearer {credential}")] if credential else []
            call = await client.streaming_reactive_companion_suggestions(self._sent(), metadata=metadata)
            self._responses = aiter(call)
            yield self

    def send(self, **fields):
        self._requests.put_nowait(self._types.StreamingReactiveCompanionSuggestionsRequest(**fields))

    def close(self):
        self._requests.put_nowait(None)

    async def until(self, field):
        """The responses up to the first that has the field."""
        seen = [await anext(self._responses)]
        while field not in seen[-1]:
            seen.append(await anext(self._responses))
        return seen

    async def rest(self):
        return [response async for response in self._responses]

    async def _sent(self):
        while (request := await self._requests.get()) is not None:
            yield request


def texts(result):
    return [text for message in result.response_messages for text in message.text.text]


def kinds(result):
    return [type(message).pb(message).WhichOneof("message") for message in result.response_messages]
