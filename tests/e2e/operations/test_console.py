"""The console of `serve`, with its worker in another process."""

import uuid

import httpx

from tests.support.identity_provider import AUDIENCE, IdentityProvider


async def test_an_author_signs_in_with_a_jwt_and_previews_a_draft_that_was_never_deployed(
    cli, temporal_address
):
    cli.environ |= {"PLAYCALL_TEMPORAL": temporal_address, "PLAYCALL_TASK_QUEUE": uuid.uuid4().hex}
    await cli.run("migrate")
    async with IdentityProvider.running() as provider:
        oidc = ("--oidc-issuer", provider.issuer, "--oidc-audience", AUDIENCE)
        gateway = await cli.start("serve", "--port", "0", "--agent", ".", *oidc)
        url = (await gateway.shows(r'"console": "(\S+?)"'))[1]
        await cli.start("worker")
        own = {"X-Playcall-Console": "1"}
        async with httpx.AsyncClient(base_url=url, headers=own, timeout=120, trust_env=False) as http:
            assert (await http.get("preview")).status_code == 401
            await http.post("api/sign-in", json={"credential": provider.token(roles=["playcall-author"])})
            played = await http.post("api/preview/steps", json={"text": "Hello"})
            draft = (await http.get("api/draft")).json()

    assert "You said: Hello" in played.text
    assert "event: state" in played.text
    assert not draft["deployed"]
