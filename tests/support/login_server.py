"""A model server that also refreshes logins, slowly, with refresh tokens that work once.

The vendors' addresses for that are fixed. So as a proxy it answers for them itself, with a certificate of its own.
"""

import base64
import json
import ssl
import subprocess
import threading
import time

from tests.support.model_server import Handler, ModelServer
from tests.support.tools import INSTALLER_ENV

HOSTS = ("platform.claude.com", "auth.openai.com", "chatgpt.com")


def access_token(name, expires):
    claims = {"exp": int(expires), "name": name, "https://api.openai.com/auth": {"chatgpt_account_id": "account"}}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned")]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class LoginHandler(Handler):
    def do_CONNECT(self):
        if self.path.partition(":")[0] not in HOSTS:
            super().do_CONNECT()
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            LoginHandler(inner, self.client_address, self.server)

    def do_GET(self):
        if not self.path.endswith("/accounts/check"):
            super().do_GET()
            return
        account = {"id": "account", "workspace_backend_origin": "NO_CONSTRAINT"}
        account["account_routing_override"] = "NO_CONSTRAINT"
        self.send(200, json.dumps({"accounts": [account]}).encode())

    def do_POST(self):
        if not self.path.endswith("/oauth/token"):
            super().do_POST()
            return
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status, answer = self.server.refresh(body)
        self.send(status, json.dumps(answer).encode())


class LoginServer(ModelServer):
    """`refreshes` says of each request for a refresh whether it was granted."""

    def __init__(self, folder, seconds=2):
        super().__init__()
        self.RequestHandlerClass = LoginHandler
        self.seconds, self.refreshes, self.lock = seconds, [], threading.Lock()
        self.certificate = folder / "authority.pem"
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
        authority = "-subj /CN=authority -keyout authority.key -out authority.pem"
        own = "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key"
        for options in authority, f"{own} -addext {names} -addext basicConstraints=CA:FALSE":
            subprocess.run([*new, *options.split()], cwd=folder, env=INSTALLER_ENV, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")

    @property
    def fence(self):
        return super().fence | dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(self.certificate))

    @property
    def refresh_token(self):
        """The one that works now."""
        return f"refresh-{sum(self.refreshes)}-invented"

    def refresh(self, body):
        with self.lock:
            granted = self.refresh_token in body
            self.refreshes.append(granted)
        if not granted:
            return 400, {"error": "invalid_grant", "error_description": "The refresh token was already used"}
        time.sleep(self.seconds)
        token = access_token("new", time.time() + 3600)
        tokens = {"access_token": token, "id_token": token, "refresh_token": self.refresh_token}
        return 200, {**tokens, "expires_in": 3600, "scope": "user:inference"}
