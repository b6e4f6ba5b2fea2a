"""Small servers on loopback, for what the scripted model server does not do."""

import io
import json
import socket
import tarfile
import threading
from contextlib import contextmanager, suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import closing_mark


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        self.payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST = do_DELETE = respond

    def start(self, status=200, kind="text/event-stream"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def json(self, value, status=200):
        self.start(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def event(self, value):
        self.wfile.write(f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode())


@contextmanager
def serving(answer):
    """Yields the url of a server that hands each request to `answer`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]


def host(name, status="online", **harnesses):
    offered = {harness.replace("_", "-"): state for harness, state in harnesses.items()}
    return {"host_id": name, "status": status, "configured_harnesses": offered}


class Gateway:
    """Answers as Omnigent 0.19.1 does. `turn` holds a turn's events; None among them keeps the stream open."""

    def __init__(self):
        self.hosts = [host("h1", codex=True, claude_sdk=True)]
        self.turn = [{"type": "response.completed", "response": {"usage": {"input_tokens": 9, "model": "gpt-6"}}}]
        self.messages, self.marks = ["AGREE\n{mark}"], {}
        self.broken = {}  # "METHOD last-segment": status
        self.requests, self.tokens, self.sessions, self.deleted = [], set(), [], []
        self.prompted, self.over, self.lock = threading.Event(), threading.Event(), threading.Lock()
        self.has_folder = False

    def __call__(self, request):
        path, _, query = request.path.partition("?")
        route = f"{request.command} {path.rpartition('/')[2]}"
        self.requests.append(route)
        self.tokens.add(request.headers["Authorization"])
        if route in self.broken:
            return request.json({"detail": "refused"}, self.broken[route])
        if route == "GET stream":
            return self.stream(request)
        with self.lock:
            return request.json(*self.plain(route, query, request))

    def plain(self, route, query, request):
        match route.split():
            case "GET", "version":
                return ({"version": "0.19.1"},)
            case "GET", "harnesses":
                return ({"data": [{"id": "codex"}, {"id": "claude-sdk"}, {"id": "pi"}]},)
            case "GET", "hosts":
                return ({"hosts": self.hosts},)
            case "POST", "directories":
                existed, self.has_folder = self.has_folder, True
                return ({"detail": "directory already exists"}, 409) if existed else ({"path": "/on/host/empty"},)
            case "GET", "git-panel":
                return ({"data": [{"name": "empty", "path": "/on/host/empty"}]},)
            case "POST", "sessions":
                self.sessions.append(self.uploaded(request))
                return {"session_id": f"s{len(self.sessions)}"}, 201
            case "POST", "events":
                self.marks[request.path.split("/")[3]] = closing_mark(request.payload.decode())
                self.prompted.set()
                return {"queued": True}, 202
            case "GET", "items":
                return (self.page(self.marks[request.path.split("/")[3]], int(query.partition("after=")[2] or 0)),)
            case "DELETE", session:
                self.deleted.append(session)
                return ({"deleted": True},)

    def uploaded(self, request):
        form = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.payload)
        metadata, bundle = (part.get_payload(decode=True) for part in form.get_payload())
        with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
            return json.loads(metadata) | json.load(archive.extractfile("config.yaml"))

    def page(self, mark, index):
        said = [
            ("user", "DISAGREE, says the prompt"),
            *(("assistant", text.format(mark=mark)) for text in self.messages),
        ]
        item = {"type": "message", "role": said[index][0], "content": [{"text": said[index][1]}]}
        return {"data": [item], "last_id": str(index + 1), "has_more": index + 1 < len(said)}

    def stream(self, request):
        request.start()
        self.prompted.wait(60)
        for event in self.turn:
            while event is None and not self.over.wait(0.02):
                request.event({"type": "session.heartbeat"})
            request.event(event)
