"""An OpenID Connect provider on loopback, from Authlib's server parts. It insists on the secret, PKCE and a nonce."""

import base64
import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import flask
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import AuthorizationCodeGrant, ClientMixin
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oidc.core import AuthorizationCodeMixin, OpenIDCode, UserInfo
from joserfc import jwt
from joserfc.jwk import KeySet, OctKey, RSAKey
from werkzeug.serving import make_server

CLIENT_ID, CLIENT_SECRET = "agentops", "shared"


class Client(ClientMixin):
    client_id = CLIENT_ID
    id_token_signed_response_alg = "RS256"

    def get_client_id(self):
        return CLIENT_ID

    def get_allowed_scope(self, scope):
        return scope

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri.endswith("/sso/callback/")

    def check_client_secret(self, client_secret):
        return client_secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return method == "client_secret_basic"

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return grant_type == "authorization_code"


class Code(SimpleNamespace, AuthorizationCodeMixin):
    def get_redirect_uri(self):
        return self.redirect_uri

    def get_scope(self):
        return self.scope

    def get_nonce(self):
        return self.nonce

    def get_auth_time(self):
        return None

    get_acr = get_amr = get_auth_time


class Grant(AuthorizationCodeGrant):
    def save_authorization_code(self, code, request):
        self.server.codes[code] = Code(code=code, user=request.user, **request.payload.data)

    def query_authorization_code(self, code, client):
        return self.server.codes.get(code)

    def delete_authorization_code(self, authorization_code):
        del self.server.codes[authorization_code.code]

    def authenticate_user(self, authorization_code):
        return authorization_code.user


class Provider(OpenIDCode):
    """It signs in whoever `person` is. With `forged` or `signer`, it spoils the ID token."""

    def __init__(self):
        super().__init__(require_nonce=True)
        self.key = RSAKey.generate_key(auto_kid=True)
        self.person, self.forged, self.signer = {}, {}, None
        app = flask.Flask(__name__)
        oauth = AuthorizationServer(app, lambda name: Client() if name == CLIENT_ID else None, lambda *_: None)
        oauth.codes, oauth.resolve_jwks = {}, lambda: KeySet([self.key])
        oauth.register_grant(Grant, [self, CodeChallenge(required=True)])
        self.http = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        views = {
            "authorization_endpoint": lambda: oauth.create_authorization_response(
                grant_user=self.person, grant=oauth.get_consent_grant(end_user=self.person)
            ),
            "token_endpoint": lambda: self._spoiled(oauth.create_token_response()),
            "userinfo_endpoint": lambda: self.person,
            "jwks_uri": lambda: oauth.resolve_jwks().as_dict(private=False),
        }
        for name, view in views.items():
            app.add_url_rule(f"/{name}", name, view, methods=["GET", "POST"])
        discovery = {"issuer": self.url, **{name: f"{self.url}/{name}" for name in views}}
        app.add_url_rule("/.well-known/openid-configuration", "discovery", lambda: discovery)

    def exists_nonce(self, nonce, request):
        return False

    def get_client_claims(self, client):
        return {"iss": self.url, "aud": [CLIENT_ID]}

    def generate_user_info(self, user, scope, claims=None):
        return UserInfo(user)

    def _spoiled(self, response):
        if not (self.forged or self.signer):
            return response
        answer, key = response.get_json(), self.signer or self.key
        claims = json.loads(base64.urlsafe_b64decode(answer["id_token"].split(".")[1] + "==")) | self.forged
        header = {"alg": "HS256" if isinstance(key, OctKey) else "RS256", "kid": self.key.kid}
        return answer | {"id_token": jwt.encode(header, {k: v for k, v in claims.items() if v is not None}, key)}


@contextmanager
def identity_provider():
    provider = Provider()
    threading.Thread(target=provider.http.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield provider
    finally:
        provider.http.shutdown()
