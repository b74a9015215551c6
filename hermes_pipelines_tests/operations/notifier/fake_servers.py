"""Fake Feishu, Telegram, GitHub and SMTP servers that follow the services' documentation."""

import base64
import email
import email.policy
import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from hermes_pipelines_tests.servers import find_free_port

FEISHU_TOKEN, FEISHU_SECRET = "planted-feishu-token", "planted+feishu/secret"
TELEGRAM_TOKEN, GITHUB_TOKEN = "123456:planted-telegram-token", "ghp_plantedGithubToken"
HOOK_TOKEN, SMTP_PASSWORD = "planted-hook-token", "planted-smtp-password"
SECRETS = [FEISHU_TOKEN, FEISHU_SECRET, TELEGRAM_TOKEN[7:], GITHUB_TOKEN, HOOK_TOKEN, SMTP_PASSWORD]
DROP_RESPONSE = object()


class FakeNotificationServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _NotificationRequestHandler)
        self.base_url = f"http://127.0.0.1:{self.server_port}"
        self.feishu_messages, self.telegram_messages, self.issues, self.webhook_messages = (
            [],
            [],
            [],
            [],
        )
        self.request_times = []
        self.scripted_responses = []
        """The next responses, as (status, body, headers). None selects the default response."""

    @property
    def urls(self):
        feishu_webhook = f"{self.base_url}/open-apis/bot/v2/hook/{FEISHU_TOKEN}"
        return {
            "feishu": f"{feishu_webhook}?secret={FEISHU_SECRET}",
            "telegram": f"tgram://{TELEGRAM_TOKEN}/-10042?api={self.base_url}",
            "github": f"github://{GITHUB_TOKEN}@acme/data?labels=pipeline,ops&api={self.base_url}",
            "hook": f"json://127.0.0.1:{self.server_port}/{HOOK_TOKEN}",
        }

    def route_request(self, method, url, headers, raw_body):
        body = json.loads(raw_body) if raw_body else None
        if url.path.startswith("/open-apis/"):
            return 200, self._handle_feishu(url.path, body, len(raw_body))
        if url.path.startswith("/bot"):
            return self._handle_telegram(url.path, body)
        if url.path.startswith("/repos/"):
            return self._handle_github(method, url, headers, body)
        self.webhook_messages.append(body)
        return 200, {}

    def _handle_feishu(self, path, body, size):
        key = f"{body.get('timestamp')}\n{FEISHU_SECRET}".encode()
        expected_signature = base64.b64encode(
            hmac.new(key, digestmod=hashlib.sha256).digest()
        ).decode()
        if not path.endswith(f"/{FEISHU_TOKEN}"):
            return {"code": 19001, "msg": "param invalid: incoming webhook access token invalid"}
        if (
            body.get("sign") != expected_signature
            or abs(time.time() - int(body["timestamp"])) > 3600
        ):
            return {"code": 19021, "msg": "sign match fail or timestamp is not within one hour"}
        if size > 20_000 or body["msg_type"] != "text":
            return {"code": 9499, "msg": "Bad Request"}
        self.feishu_messages.append(body["content"]["text"])
        return {"code": 0, "data": {}, "msg": "success"}

    def _handle_telegram(self, path, body):
        if path != f"/bot{TELEGRAM_TOKEN}/sendMessage":
            return 401, {"ok": False, "error_code": 401, "description": "Unauthorized"}
        if len(body["text"].encode("utf-16-le")) > 2 * 4096:
            return 400, {"ok": False, "description": "Bad Request: message is too long"}
        self.telegram_messages.append(body)
        return 200, {"ok": True, "result": {"message_id": len(self.telegram_messages)}}

    def _handle_github(self, method, url, headers, body):
        if headers["Authorization"] != f"Bearer {GITHUB_TOKEN}":
            return 401, {"message": "Bad credentials"}
        number, _, subresource = (
            url.path.removeprefix("/repos/acme/data/issues").strip("/").partition("/")
        )
        if method == "GET":
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            matching_issues = [
                issue
                for issue in reversed(self.issues)
                if query["state"] in ("all", issue["state"])
            ]
            size, page = int(query["per_page"]), int(query["page"])
            return 200, matching_issues[size * (page - 1) : size * page]
        if len(body.get("body", "")) > 65_536 or len(body.get("title", "")) > 256:
            return 422, {"message": "Validation Failed"}
        if not number:
            self.issues.append({**body, "number": len(self.issues) + 1, "state": "open"})
            return 201, self.issues[-1]
        issue = self.issues[int(number) - 1]
        issue.update({"comment": body["body"]} if subresource == "comments" else body)
        return 200, issue


class _NotificationRequestHandler(BaseHTTPRequestHandler):
    def send_reply(self):
        raw_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.request_times.append(time.time())
        scripted = self.server.scripted_responses.pop(0) if self.server.scripted_responses else None
        if scripted in (None, DROP_RESPONSE):
            response = self.server.route_request(
                self.command, urlsplit(self.path), self.headers, raw_body
            )
            if scripted:
                return
            scripted = (*response, {})
        status, body, headers = scripted
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = send_reply  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def run_notification_server():
    with FakeNotificationServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class FakeMailbox:
    def __init__(self):
        self.port, self.received = find_free_port(), []
        self.url = (
            f"mailto://bot:{SMTP_PASSWORD}@127.0.0.1:{self.port}"
            "?from=bot@example.com&to=desk@example.com,ops@example.com"
        )

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((envelope.rcpt_tos, message))
        return "250 OK"


@contextmanager
def run_mail_server():
    def check_password(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == SMTP_PASSWORD.encode(), handled=False)

    mailbox = FakeMailbox()
    options = {"authenticator": check_password, "auth_require_tls": False, "ready_timeout": 60}
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost", **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
