"""The OpenID Connect code flow, with PKCE, state and nonce. Authlib speaks it and joserfc checks the signature."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from django.conf import settings
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from access.errors import Denied, Unavailable

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
CLOCK_LEEWAY_SECONDS = 60
# Only those with a public key: neither `none` nor a shared secret.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


@dataclass(frozen=True)
class Person:
    """As the provider vouches for them."""

    issuer: str
    subject: str
    # Empty unless the provider has verified it.
    email: str


def begin(redirect_uri: str) -> tuple[str, dict[str, str]]:
    """Where to send the browser, and what its session must keep for `finish`."""
    flow = {name: secrets.token_urlsafe(48) for name in ("state", "nonce", "code_verifier")}
    with _asking_the_provider(), _client(redirect_uri) as client:
        url, _ = client.create_authorization_url(_discover()["authorization_endpoint"], **flow)
    return url, flow


def finish(redirect_uri: str, flow: dict[str, str], state: str, code: str) -> Person:
    if not secrets.compare_digest(state.encode(errors="replace"), flow["state"].encode()):
        raise Denied("This sign-in was not started in this browser. Start again.")
    if not code:
        raise Denied("The identity provider did not sign you in.")
    with _asking_the_provider():
        provider = _discover()
        methods = provider.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        with _client(redirect_uri, in_body="client_secret_basic" not in methods) as client:
            answer = client.fetch_token(
                provider["token_endpoint"],
                grant_type="authorization_code",
                code=code,
                code_verifier=flow["code_verifier"],
            )
        claims = _checked_claims(answer, KeySet.import_key_set(_get(provider["jwks_uri"])), flow["nonce"])
        if "email" not in claims and is_protected(provider.get("userinfo_endpoint", "")):
            more = _get(provider["userinfo_endpoint"], Authorization=f"Bearer {answer['access_token']}")
            claims = more if more["sub"] == claims["sub"] else claims
    subject, email = claims["sub"], claims.get("email")
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Denied("The identity provider's answer names nobody.")
    verified = claims.get("email_verified") is True and isinstance(email, str) and email.isprintable()
    return Person(settings.AGENTOPS_OIDC_ISSUER, subject, str(email) if verified else "")


def is_protected(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1"))


def _checked_claims(answer: dict[str, Any], keys: KeySet, nonce: str) -> dict[str, Any]:
    client_id = settings.AGENTOPS_OIDC_CLIENT_ID
    # Providers add headers of their own.
    registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
    token = jwt.decode(answer["id_token"], keys, registry=registry)
    expected: dict[str, Any] = {
        "iss": {"essential": True, "value": settings.AGENTOPS_OIDC_ISSUER},
        "aud": {"essential": True, "value": client_id},
    }
    sent = {"nonce": nonce, "client_id": client_id, "access_token": answer.get("access_token")}
    CodeIDToken(token.claims, token.header, expected, sent).validate(leeway=CLOCK_LEEWAY_SECONDS)
    return token.claims


def _client(redirect_uri: str, in_body: bool = False) -> Any:
    secret = settings.AGENTOPS_OIDC_CLIENT_SECRET
    return OAuth2Session(
        settings.AGENTOPS_OIDC_CLIENT_ID,
        secret or None,
        token_endpoint_auth_method=("client_secret_post" if in_body else "client_secret_basic") if secret else "none",
        scope="openid email",
        redirect_uri=redirect_uri,
        code_challenge_method="S256",
        default_timeout=TIMEOUT_SECONDS,
    )


def _discover() -> dict[str, Any]:
    issuer = settings.AGENTOPS_OIDC_ISSUER
    if not is_protected(issuer):
        raise Unavailable("`AGENTOPS_OIDC_ISSUER` must be an https address.")
    provider: dict[str, Any] = _get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if provider["issuer"] != issuer:
        raise Unavailable(f"The provider calls itself {provider['issuer']!r:.200}; `AGENTOPS_OIDC_ISSUER` must match.")
    if not all(is_protected(provider[name]) for name in _ENDPOINTS):
        raise Unavailable("The identity provider names an endpoint without https.")
    return provider


def _get(url: str, **headers: str) -> Any:
    response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False)
    response.raise_for_status()
    return response.json()


@contextmanager
def _asking_the_provider() -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        log.warning("The identity provider failed: %s", error)
        raise Unavailable("The identity provider does not answer as it should. Try again in a moment.") from None
    except (AuthlibBaseError, JoseError, ValueError, KeyError, TypeError, AttributeError) as error:
        log.warning("The identity provider's answer was refused: %.300r", error)
        raise Denied("The identity provider's answer failed its checks. The cause is in the server's log.") from None
