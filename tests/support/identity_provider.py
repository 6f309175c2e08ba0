"""An OpenID Connect provider on loopback."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from playcall.cli.serving import address_of, listen, serving

AUDIENCE = "playcall"


@cache
def private_key(algorithm, kid):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return (
        ec.generate_private_key(ec.SECP256R1())
        if algorithm == "ES256"
        else rsa.generate_private_key(65537, 2048)
    )


class IdentityProvider:
    def __init__(self, issuer):
        self.issuer = issuer
        self.discovery = {"issuer": issuer, "jwks_uri": f"{issuer}/keys"}
        self.keys, self.fetches, self.status = [], 0, 200
        self.answering = asyncio.Event()
        self.answering.set()
        self.publish("ES256", "first")

    @classmethod
    @asynccontextmanager
    async def running(cls):
        listener = listen()
        provider = cls(f"http://{address_of(listener)}")
        routes = [
            Route("/.well-known/openid-configuration", lambda request: JSONResponse(provider.discovery)),
            Route("/keys", provider._keys),
        ]
        async with serving(Starlette(routes=routes), listener):
            yield provider

    def publish(self, algorithm, kid, **fields):
        public = private_key(algorithm, kid).public_key()
        self.keys.append(
            jwt.get_algorithm_by_name(algorithm).to_jwk(public, as_dict=True) | {"kid": kid} | fields
        )

    def token(self, algorithm="ES256", kid="first", *, key=None, **changes):
        """None leaves a claim out."""
        claims = {"iss": self.issuer, "aud": AUDIENCE, "sub": "agent-1", "exp": time.time() + 600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        key = private_key(algorithm, kid) if key is None else key
        return jwt.encode(claims, key, algorithm, headers={"kid": kid})

    async def _keys(self, request):
        self.fetches += 1
        await self.answering.wait()
        return JSONResponse({"keys": self.keys}, self.status)
