"""Amazon Bedrock's Converse API. A model is named by its id, its inference profile or an ARN."""

import asyncio
from typing import Any

import anyio.to_thread
import boto3
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from playcall.core.errors import SetupError
from playcall.core.network import is_loopback
from playcall.models.adapter import CHECK_TIMEOUTS, Adapter
from playcall.models.attempt import Attempt, Timeouts, explain
from playcall.models.environment import Environ, api_key, host_of, setting
from playcall.models.library import LibraryModel
from playcall.models.protocol import BadCredentials, ModelError

_MAX_CALLS_AT_ONCE = 1000
"""Amazon's SDK blocks, so each call under way has a thread and a connection."""


class BedrockModel(LibraryModel):
    def __init__(self, name: str, environ: Environ) -> None:
        key = api_key(environ, "AWS_BEARER_TOKEN_BEDROCK")
        # What these variables leave open, the SDK finds as it always does: in its files, or from a role.
        session = boto3.Session(
            aws_access_key_id=setting(environ, "AWS_ACCESS_KEY_ID") or None,
            aws_secret_access_key=setting(environ, "AWS_SECRET_ACCESS_KEY") or None,
            aws_session_token=setting(environ, "AWS_SESSION_TOKEN") or None,
            region_name=setting(environ, "AWS_REGION", "AWS_DEFAULT_REGION") or None,
        )
        runtime = _client(session, "bedrock-runtime", environ, key, self.timeouts)
        self._catalogue = _client(session, "bedrock", environ, key, CHECK_TIMEOUTS)
        model = BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=runtime))
        secret = key or setting(environ, "AWS_SESSION_TOKEN")
        super().__init__("bedrock", name, model, secret=secret, price_list="aws")
        self._clients.callback(runtime.close)
        self._clients.callback(self._catalogue.close)

    async def _list(self, attempt: Attempt) -> list[str]:
        """Most newer models can be called only through an inference profile."""

        def ask() -> list[str]:
            pages = self._catalogue.get_paginator("list_inference_profiles").paginate()
            names = [each["inferenceProfileId"] for each in pages.search("inferenceProfileSummaries")]
            models = self._catalogue.list_foundation_models()["modelSummaries"]
            names += [m["modelId"] for m in models if "ON_DEMAND" in m.get("inferenceTypesSupported", ())]
            return names

        with self._failures(attempt):
            return await anyio.to_thread.run_sync(ask, abandon_on_cancel=True)

    async def _serves_unlisted(self, attempt: Attempt) -> bool:
        return self.model.startswith("arn:")

    def _translated(self, error: Exception, attempt: Attempt) -> ModelError:
        match error:
            case exceptions.ClientError():
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                return attempt.refusal(status, explain(error.response))
            case exceptions.ConnectionError() | exceptions.HTTPClientError():
                return attempt.disconnected(error, reached=isinstance(error, exceptions.HTTPClientError))
            case exceptions.NoCredentialsError():
                return BadCredentials(
                    "No AWS credentials were found. Set AWS_BEARER_TOKEN_BEDROCK, or sign in as for the AWS CLI."
                )
        return super()._translated(error, attempt)


def _client(session: boto3.Session, service: str, environ: Environ, key: str, timeouts: Timeouts) -> Any:
    url = setting(environ, f"AWS_ENDPOINT_URL_{service.upper().replace('-', '_')}", "AWS_ENDPOINT_URL")
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=min(timeouts.connect, timeouts.total),
        read_timeout=timeouts.total,
        max_pool_connections=_MAX_CALLS_AT_ONCE,
        signature_version=UNSIGNED if key else None,
        proxies={} if is_loopback(host_of(url).rpartition(":")[0]) else None,
    )
    client = session.client(service, endpoint_url=url or None, config=config)

    def authorise(request: Any, **_: Any) -> None:
        request.headers["Authorization"] = f"Bearer {key}"

    if key:
        client.meta.events.register("before-send", authorise)
    return client


async def open_model(name: str, environ: Environ) -> Adapter:
    threads = anyio.to_thread.current_default_thread_limiter()
    threads.total_tokens = max(threads.total_tokens, _MAX_CALLS_AT_ONCE)
    try:
        return await asyncio.to_thread(BedrockModel, name, environ)
    except exceptions.NoRegionError:
        raise SetupError("Bedrock needs a region. Set AWS_REGION.") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise SetupError(f"The AWS settings cannot be used: {error}") from None
