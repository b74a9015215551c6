"""A scripted fake server on loopback that implements OpenAI's Chat Completions API."""

import json
import threading
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, COMPLETION_TOKENS = 100, 20


@dataclass
class TextReply:
    text: str
    finish_reason: str = "stop"
    reasoning: str | None = None


@dataclass
class ToolCallReply:
    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class ErrorReply:
    status: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)


class NoReply:
    """Blocks the request until the server stops."""


@dataclass
class RecordedLlmRequest:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """The concatenated content of all messages in the request."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])

    @property
    def tools(self):
        return sorted(tool["function"]["name"] for tool in self.body.get("tools", ()))


class FakeLlmServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ChatCompletionsHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.stop_event = threading.Event()
        self._reply_queues = defaultdict(deque)

    def queue_replies(self, model, *replies):
        """Queue replies for `model`: strings, reply objects or functions of the request."""
        self._reply_queues[model].extend(replies)

    def get_requests(self, model):
        return [request for request in self.requests if request.body["model"] == model]

    def build_environment(self, *roles):
        """Return variables that point each role at this server, with the role as the model name."""
        environment = {}
        for role in roles or ("maker", "checker"):
            environment[f"HERMES_{role.upper()}_MODEL"] = f"openai:{role}"
            environment[f"HERMES_{role.upper()}_BASE_URL"] = self.url
        return environment

    def pop_reply(self, request):
        self.requests.append(request)
        reply_queue = self._reply_queues[request.body["model"]]
        reply = (
            reply_queue.popleft()
            if reply_queue
            else ErrorReply(400, "the script has no answer left")
        )
        reply = reply(request) if callable(reply) else reply
        return TextReply(reply) if isinstance(reply, str) else reply


class _ChatCompletionsHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not self.path.endswith("/v1/chat/completions"):
            return self._send_json(404, {"error": {"message": "no such route"}})
        reply = self.server.pop_reply(RecordedLlmRequest(self.path, headers, body))
        if isinstance(reply, NoReply):
            return self.server.stop_event.wait()
        if isinstance(reply, ErrorReply):
            return self._send_json(
                reply.status, {"error": {"message": reply.message}}, reply.headers
            )
        return self._send_json(
            200, _build_completion(reply, body["model"], len(self.server.requests))
        )

    def _send_json(self, status, document, headers=None):
        content = json.dumps(document).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _build_completion(reply, model, request_number):
    if isinstance(reply, ToolCallReply):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"id": f"call_{request_number}", "type": "function", "function": function}
        message, finish_reason = {"content": None, "tool_calls": [call]}, "tool_calls"
    else:
        message, finish_reason = (
            {"content": reply.text, "reasoning_content": reply.reasoning},
            reply.finish_reason,
        )
    return {
        "id": f"chatcmpl-{request_number}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": model,
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", **message},
                "finish_reason": finish_reason,
            }
        ],
        "usage": {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
        },
    }


@contextmanager
def run_fake_llm_server():
    with FakeLlmServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stop_event.set()
            server.shutdown()
