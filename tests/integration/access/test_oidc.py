import asyncio
import time

import jwt
import pytest

from playcall.core.errors import SetupError, Unauthenticated, Unavailable
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.auth.oidc import OidcSettings, Provider
from playcall.gateway.auth.permissions import Role
from tests.support.callers import holding
from tests.support.engine import eventually
from tests.support.identity_provider import AUDIENCE, private_key


def trusting(provider, **settings):
    return Provider(OidcSettings(issuer=provider.issuer, audience=AUDIENCE, **settings))


async def test_a_jwt_signs_its_holder_in_until_it_expires(engine, provider):
    http = await engine.http(authenticate=Authenticator(engine.store, trusting(provider)))
    claims = {
        "roles": ["playcall-agent", "admin", "playcall-customer"],
        "queues": ["billing"],
        "skills": "de",
    }

    me = (await http.get("/v1/me", headers=holding(provider.token(**claims)))).json()

    assert (me["name"], me["roles"], me["queues"], me["skills"]) == (
        "agent-1",
        ["agent"],
        ["billing"],
        ["de"],
    )
    assert (await http.get("/v1/keys", headers=holding(provider.token(**claims)))).status_code == 403
    assert (await http.get("/v1/me", headers=holding(provider.token(exp=time.time() - 1)))).status_code == 401
    assert provider.fetches == 1


async def test_claims_are_found_by_path_or_url_and_mapped(provider):
    mapped = {"Support Leads": frozenset({Role.SUPERVISOR, Role.AUTHOR})}
    queues = "https://shop.example/queues"
    verify = trusting(
        provider, name_claim="email", roles_claim="realm.roles", queues_claim=queues, roles=mapped
    ).verify
    claims = {"email": "agent-1@shop.example", "realm": {"roles": ["Support Leads", 7]}, queues: ["vip"]}

    caller = await verify(provider.token(**claims))

    assert (caller.name, caller.roles, caller.queues) == (
        "agent-1@shop.example",
        mapped["Support Leads"],
        {"vip"},
    )
    assert not (await verify(provider.token(**claims | {"realm": {"roles": "no playcall-admin"}}))).roles
    with pytest.raises(Unauthenticated, match="not verified"):
        await verify(provider.token(**claims, email_verified=False))
    scoped = await trusting(provider, roles_claim="scope").verify(
        provider.token(scope="openid playcall-client")
    )
    assert scoped.roles == {Role.CLIENT}


async def test_each_family_of_asymmetric_algorithms_works(provider):
    provider.keys.append({"kty": "unheard-of", "kid": "odd"})
    provider.publish("RS256", "rsa")
    provider.publish("EdDSA", "ed")
    verify, rsa = trusting(provider).verify, private_key("RS256", "rsa")

    for token in (
        provider.token("RS256", "rsa"),
        provider.token("PS384", "rsa", key=rsa),
        provider.token("EdDSA", "ed"),
    ):
        assert (await verify(token)).name == "agent-1"


async def test_a_jwt_with_anything_wrong_is_refused(provider):
    shared = "s" * 32
    provider.keys.append(
        jwt.get_algorithm_by_name("HS256").to_jwk(shared.encode(), as_dict=True) | {"kid": "shared"}
    )
    provider.publish("ES256", "for-encryption", use="enc")
    verify = trusting(provider).verify

    for token, cause in [
        (provider.token(aud="another-service"), "Audience"),
        (provider.token(aud=None), "aud"),
        (provider.token(iss=provider.issuer + "/other"), "issuer"),
        (provider.token(exp=time.time() - 600), "expired"),
        (provider.token(exp=None), "exp"),
        (provider.token(nbf=time.time() + 600), "not yet valid"),
        (provider.token(sub=None), "no sub claim"),
        (provider.token(sub="engine"), "for itself"),
        (provider.token(key=private_key("ES256", "unpublished")), "Signature"),
        (provider.token(kid="for-encryption"), "does not publish"),
        (provider.token("HS256", "shared", key=shared), "must be signed with"),
        (provider.token("none", key=""), "must be signed with"),
        ("not.a.jwt", "refused"),
    ]:
        with pytest.raises(Unauthenticated, match=cause):
            await verify(token)


async def test_a_new_key_is_fetched_once_for_all_who_wait(provider):
    verify = trusting(provider, retry_after=0).verify
    await verify(provider.token())
    provider.publish("ES256", "second")

    callers = await asyncio.gather(*(verify(provider.token(kid="second")) for _ in range(20)))

    assert ({caller.name for caller in callers}, provider.fetches) == ({"agent-1"}, 2)


async def test_unknown_keys_do_not_flood_the_provider(provider):
    verify = trusting(provider, retry_after=600).verify

    for number in range(10):
        with pytest.raises(Unauthenticated):
            await verify(provider.token(kid=f"unknown-{number}"))

    assert provider.fetches == 1


async def test_a_refresh_holds_nobody_up_and_drops_withdrawn_keys(provider):
    verify = trusting(provider, refresh_after=0, retry_after=0).verify
    await verify(provider.token())
    provider.answering.clear()
    provider.keys.clear()

    await verify(provider.token())
    await eventually(lambda: provider.fetches == 2)
    assert (await verify(provider.token())).name == "agent-1"
    provider.answering.set()

    with pytest.raises(Unauthenticated):
        await verify(provider.token(kid="waits-for-the-refresh"))
    with pytest.raises(Unauthenticated, match="does not publish"):
        await verify(provider.token())


async def test_keys_outlast_an_outage_but_not_for_ever(provider):
    lasting, brief = trusting(provider), trusting(provider, trust_for=0)
    await asyncio.gather(lasting.refresh(), brief.refresh())
    provider.status = 503

    await lasting.refresh()

    assert (await lasting.verify(provider.token())).name == "agent-1"
    with pytest.raises(Unavailable):
        await brief.verify(provider.token())


async def test_a_provider_that_names_another_issuer_is_not_trusted(provider, caplog):
    provider.discovery["issuer"] += "/other"

    with pytest.raises(Unavailable):
        await trusting(provider).verify(provider.token())

    assert provider.fetches == 0
    assert "calls itself" in caplog.text


@pytest.mark.parametrize(
    ("issuer", "audience", "cause"),
    [
        ("http://login.example", "x", "https://"),
        ("", "x", "https://"),
        ("https://login.example", "", "audience"),
    ],
)
def test_unsafe_settings_are_refused_before_any_request(issuer, audience, cause):
    with pytest.raises(SetupError, match=cause):
        Provider(OidcSettings(issuer=issuer, audience=audience))
