"""A scripted LLM that speaks OpenAI's chat protocol on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler

from support import LoopbackServer

HANG = object()


class ChatServer(LoopbackServer):
    """`answer` is the model's JSON or raw text, an HTTP status, bytes for the body, or `HANG`."""

    def __init__(self):
        super().__init__(_Handler)
        self.answer, self.requests = None, []
        self.asked = threading.Event()
        self.settings = {"llm_url": self.url, "llm_model": "toy"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        answer = server.answer
        server.asked.set()
        server.answering.wait()
        if answer is HANG:
            self.rfile.read(1)  # until the caller gives up
            return
        text = answer if isinstance(answer, str) else json.dumps(answer, default=str)
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]})
        status = answer if isinstance(answer, int) else 200
        server.reply(self, status, answer if isinstance(answer, bytes) else body.encode())

    def log_message(self, *_):
        pass
