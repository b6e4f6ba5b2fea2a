"""One scripted model server on loopback, for the real programs to talk to.

    with ModelServer(agree) as server:      # server.url is the root; OpenAI clients want server.url + "/v1"
        server.script = lambda request: Say("DISAGREE")
        server.requests                     # every call to a model, oldest first

A script takes a Request and returns Say, Call or Fail. wire.py puts that into the protocol of the path that was asked.
The server also stands in as an HTTP proxy that forwards nothing, so a program that is given it reaches no other host.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.wire import Call, Fail, Say, protocol_of

__all__ = ["Call", "Fail", "ModelServer", "Request", "Say", "agree", "calls_then", "disagree"]


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def closing_mark(prompt):
    """What the prompt asks for as a line after the reply, if anything."""
    return "".join(re.findall(r"holds only: (END-[0-9a-f]{8})", prompt)[-1:])


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def protocol(self):
        return protocol_of(self.path)

    @property
    def model(self):
        return self.body.get("model") or re.search(r"models/([^:]+):", self.path)[1]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer or None

    @property
    def text(self):
        """Every string that the model was sent."""
        return "\n".join(strings(self.body))

    @property
    def proof(self):
        """The bundle's last line, for an approval to quote."""
        return "".join(re.findall(r"Bundle code: [0-9a-f]{8}", self.text)[-1:])

    @property
    def tool_results(self):
        """What the program answered to each tool call so far, as text."""
        return ["\n".join(strings(result)) for result in self.protocol.tool_results(self.body)]


def agree(request, prose="I read the change."):
    met = dict.fromkeys(re.findall(r"- (A\d+): ", request.text), "met")
    resolved = sorted(set(re.findall(r"\bF\d+\b", request.text)))
    block = json.dumps({"findings": [], "criteria": met, "resolved": resolved})
    return Say(f"{prose}\n```json\n{block}\n```\n{request.proof}\nAGREE")


def disagree(request, path="app.py", line=1, title="The total is wrong"):
    block = json.dumps({"findings": [{"severity": "blocking", "path": path, "line": line, "title": title}]})
    return Say(f"I found a defect.\n```json\n{block}\n```\n{request.proof}\nDISAGREE")


def calls_then(calls, finish=agree):
    """A script that makes these tool calls, one a turn, and then hands over to another."""

    def script(request):
        done = len(request.tool_results)
        return calls[done] if done < len(calls) else finish(request)

    return script


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # codex gives up WebSockets at once only on a 426 of this version

    def handle(self):
        with suppress(ConnectionError):  # a client that is ended hangs up
            super().handle()

    def log_message(self, *_):
        pass

    def send(self, status, payload, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def do_CONNECT(self):
        self.server.turned_away.append(self.path)
        self.send(403, b"{}")

    def do_GET(self):
        self.send(426 if "Upgrade" in self.headers else 404, b"{}")

    def do_HEAD(self):
        self.send(404, b"")

    def do_POST(self):
        payload = self.rfile.read(int(self.headers["Content-Length"]))
        if not protocol_of(self.path):
            self.send(404, b"{}")
            return
        request = Request(self.path, {name.lower(): v for name, v in self.headers.items()}, json.loads(payload))
        self.server.requests.append(request)
        answer, mark = self.server.script(request), closing_mark(request.text)
        if mark and isinstance(answer, Say) and answer.text and answer.finish == "stop":
            answer = replace(answer, text=f"{answer.text}\n{mark}")
        self.send(*request.protocol.respond(request, answer))


class ModelServer(ThreadingHTTPServer):
    def __init__(self, script=agree):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.turned_away = script, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def fence(self):
        """The environment that sends a program's calls to any other host here, where they are turned away."""
        return {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
