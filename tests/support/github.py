"""A stand-in for GitHub's API on loopback, written from its documentation. It has one pull request, number 1."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

BOT = "github-actions[bot]"
REPO = "/repos/acme/shop"
PAGE = "https://forge.invalid/acme/shop"
FORBIDDEN = (403, {"message": "Resource not accessible by integration"})


class GitHub:
    """`head` gives the pull request's head commit. Each of `failures` is (method, status, headers), used once."""

    def __init__(self, head):
        self.head = head
        self.body = None
        self.comments = []
        self.permissions = {"author": "write", "writer": "write", "reader": "read"}
        self.committers = []
        self.read_only = False
        self.failures = []
        self.runs = []
        self.requests = []
        self.clock = 0
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def job_env(self):
        """Each job gets a token of its own."""
        token = f"invented-{self._tick()}"
        return {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "acme/shop", "GITHUB_TOKEN": token}

    def comment(self, login, body):
        number = self._tick()
        times = {"created_at": str(number), "updated_at": str(number)}
        self.comments.append({"id": number, "node_id": f"IC_{number}", "user": {"login": login}, "body": body, **times})
        return self.comments[-1]

    def edit(self, comment, login, body):
        comment.update(body=body, updated_at=str(self._tick()), editor=login)
        return comment

    def own_comment(self):
        [comment] = [comment for comment in self.comments if comment["user"]["login"] == BOT]
        return comment

    def _tick(self):
        self.clock += 1
        return self.clock

    def _answer(self, method, path, query, sent):
        self.requests.append((method, path))
        if self.failures and self.failures[0][0] == method:
            _, status, headers = self.failures.pop(0)
            return status, {"message": "Not now"}, headers
        if path == "/graphql":
            return 200, {"data": self._graphql(sent["variables"])}
        if path == "/user" or (self.read_only and method != "GET"):
            return FORBIDDEN
        if len(sent.get("body", "")) > 65536:
            return 422, {"message": "Validation Failed"}
        if path == f"{REPO}/pulls/1":
            ends = {"head": {"sha": self.head()}, "base": {"ref": "main"}}
            return 200, {"body": self.body, "user": {"login": "author"}, "html_url": f"{PAGE}/pull/1", **ends}
        if path == f"{REPO}/pulls/1/commits":
            if self.committers is None:
                return FORBIDDEN
            return 200, [{"author": {"login": login}, "parents": [{"sha": ""}]} for login in self.committers]
        if path == f"{REPO}/issues/1/comments":
            return (201, self.comment(BOT, sent["body"])) if method == "POST" else self._page(path, query)
        if found := re.fullmatch(rf"{REPO}/issues/comments/(\d+)", path):
            [comment] = [comment for comment in self.comments if comment["id"] == int(found[1])]
            if method == "DELETE":
                self.comments.remove(comment)
                return 204, None
            return 200, self.edit(comment, BOT, sent["body"])
        if found := re.fullmatch(rf"{REPO}/collaborators/(\w+)/permission", path):
            return 200, {"permission": self.permissions.get(found[1], "none")}
        if path == f"{REPO}/actions/workflows/panel.yml/runs":
            runs = [run for run in self.runs if (run["head_sha"], run["event"]) == (query["head_sha"], query["event"])]
            return 200, {"workflow_runs": runs}
        if re.fullmatch(rf"{REPO}/actions/runs/\d+/rerun", path):
            return 201, {}
        return 404, {"message": "Not Found"}

    def _page(self, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = {"Link": f'<{self.url}{path}?per_page={size}&page={page + 1}>; rel="next"'}
        is_last = len(self.comments) <= page * size
        return 200, self.comments[(page - 1) * size : page * size], {} if is_last else following

    def _graphql(self, variables):
        if not variables:
            return {"viewer": {"login": BOT}}
        [comment] = [comment for comment in self.comments if comment["node_id"] == variables["id"]]
        editor = comment.get("editor")
        edit = {"editor": editor and _actor(editor), "lastEditedAt": editor and comment["updated_at"]}
        return {"node": {"body": comment["body"], "author": _actor(comment["user"]["login"]), **edit}}

    def _handler(self):
        github = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url = urlsplit(self.path)
                sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                status, body, *headers = github._answer(self.command, url.path, dict(parse_qsl(url.query)), sent)
                data = b"" if body is None else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {**(headers[0] if headers else {}), "Content-Length": len(data)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PATCH = do_DELETE = answer

            def log_message(self, *args):
                pass

        return Handler


def _actor(login):
    """GraphQL names a bot without its "[bot]"."""
    return {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}
