"""A small OpenID Connect provider. It insists on PKCE and the secret, and can misbehave."""

import base64
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

CLIENT, SECRET = "polypdesk", "made-up"
FORM = '<form method="post"><input name="sub" placeholder="sub"><button>Authorize</button></form>'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, path = self.server.issuer, urlsplit(self.path).path
        if path == "/.well-known/openid-configuration":
            ends = {f"{name}_endpoint": f"{issuer}/{name}" for name in ("authorization", "token")}
            signing = {"jwks_uri": f"{issuer}/keys"}
            signing["id_token_signing_alg_values_supported"] = ["ES256"]
            self.answer(200, json.dumps({"issuer": issuer} | ends | signing))
        elif path == "/keys":
            self.answer(200, json.dumps(self.server.keys))
        else:
            self.answer(200, FORM, "text/html")

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            return self.token(form)
        asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
        self.server.codes[code] = asked | form
        back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
        return self.answer(302, "", Location=back)

    def token(self, form):
        asked = self.server.codes.pop(form["code"], {})
        if (
            base64.b64decode(self.headers["Authorization"][6:]).decode() != f"{CLIENT}:{SECRET}"
            or asked.get("code_challenge") != create_s256_code_challenge(form["code_verifier"])
            or asked["redirect_uri"] != form["redirect_uri"]
        ):
            return self.answer(400, json.dumps({"error": "invalid_grant"}))
        now, subject = int(time.time()), asked["sub"]
        claims = {"iss": self.server.issuer, "aud": CLIENT, "iat": now, "exp": now + 60}
        claims |= {"sub": subject, "preferred_username": subject, "nonce": asked["nonce"]}
        header = {"alg": "ES256", "kid": "only"}
        signed = jwt.encode(header, claims | self.server.wrong_claims, self.server.key)
        token = {"access_token": "unused", "token_type": "Bearer", "id_token": signed}
        return self.answer(200, json.dumps(token))

    def answer(self, status, body, kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


@contextmanager
def running_provider():
    """Named localhost, so that to a browser it is another site than the server's 127.0.0.1."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.issuer = f"http://localhost:{server.server_port}"
        server.key, server.codes, server.wrong_claims = new_key(), {}, {}
        server.keys = KeySet([server.key]).as_dict(private=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
