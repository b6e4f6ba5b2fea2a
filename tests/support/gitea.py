"""A real Gitea on loopback. It refuses to run as root, so under root it runs as `nobody`."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support import tools
from tests.support.sandbox import FOUND, wait_for

PASSWORD = "-".join(("an", "invented", "password"))
SETTINGS = """\
WORK_PATH = {root}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
DEFAULT_BRANCH = main
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, url):
        self.url, self.api_url = url, f"{url}/api/v1"
        self.client = httpx.Client(trust_env=False, timeout=120)

    def call(self, user, method, path, **body):
        """Call the API as a user. It must succeed."""
        answer = self.client.request(method, self.api_url + path, auth=(user, PASSWORD), json=body or None)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
        self.call("root", "POST", "/admin/users", must_change_password=False, **account)

    def token(self, user, *scopes):
        return self.call(user, "POST", f"/users/{user}/tokens", name=os.urandom(4).hex(), scopes=scopes)["sha1"]

    def git_url(self, user, repository):
        return f"{self.url.replace('://', f'://{user}:{PASSWORD}@')}/{repository}.git"

    def is_up(self):
        try:
            return self.client.get(f"{self.api_url}/version").is_success
        except httpx.TransportError:
            return False


@contextmanager
def running_gitea():
    """A new server, with the administrator `root`. Its folder is not pytest's, which `nobody` may not enter."""
    installed = tools.conda("gitea=1.25.5") / "gitea"
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder:
        root, port = Path(folder), _free_port()
        shutil.copy(installed, root / "gitea")
        (root / "app.ini").write_text(SETTINGS.format(root=root, port=port))
        (root / "bin").mkdir()
        for name, path in FOUND.items():
            (root / "bin" / name).symlink_to(path)
        options = {"cwd": root, "env": {"HOME": str(root), "PATH": str(root / "bin"), "USER": "gitea"}}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (root, root / "app.ini"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        gitea = [root / "gitea", "--config", root / "app.ini"]
        admin = ["--admin", "--username=root", "--email=root@example.invalid", f"--password={PASSWORD}"]
        for command in (["migrate"], ["admin", "user", "create", *admin]):
            done = subprocess.run([*gitea, *command], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr

        with (root / "log.txt").open("w") as log:
            process = subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **options)
        server = Gitea(f"http://127.0.0.1:{port}")
        try:
            wait_for(lambda: process.poll() is not None or server.is_up(), seconds=180)
            assert process.poll() is None, (root / "log.txt").read_text()
            yield server
        finally:
            server.client.close()
            process.kill()
            process.wait()


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
