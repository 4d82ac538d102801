"""Chat and mail services on this machine, which refuse what the real ones refuse."""

import json
import re
import socketserver
import threading
from email import message_from_bytes, policy
from html import unescape


def _utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def _discord(request):
    content = request.json["content"]
    assert _utf16_length(content) <= 2000
    return content


def _slack(request):
    fields = request.json
    text = fields["text"] if "text" in fields else fields["attachments"][0]["text"]
    assert "<" not in text
    assert len(text) <= (4000 if "text" in fields else 40_000)
    return unescape(text)


def _google_chat(request):
    assert request.json.keys() == {"text"}  # it refuses any field that it doesn't know
    assert len(request.body) <= 32_000
    return request.json["text"]


def _teams(request):
    [attachment] = request.json["attachments"]
    assert request.json["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert card["type"] == "AdaptiveCard"
    assert 2 * len(json.dumps(card)) <= 28_000
    return "\n".join(run.get("text", "") for block in card["body"] for run in block.get("inlines", [block]))


def _ntfy(request):
    text = request.json["message"] if request.path == "/" else request.body.decode()
    assert len(text.encode()) < 4096
    return text


def _telegram(request):
    text = request.json["text"]
    if request.json.get("parse_mode") == "HTML":
        text = re.sub("</?b>", "", text)
        assert "<" not in text  # an unknown tag
        text = unescape(text)
    assert 1 <= _utf16_length(text) <= 4096
    return text


_SERVICES = {
    "discord.com": _discord,
    "hooks.slack.com": _slack,
    "chat.googleapis.com": _google_chat,
    "prod-1.westus.logic.azure.com": _teams,
    "a.environment.api.powerplatform.com": _teams,
    "ntfy.sh": _ntfy,
    "api.telegram.org": _telegram,
}
HOSTS = list(_SERVICES)


def shown(request):
    """The text that its service would show. Fails if that service would refuse it."""
    return _SERVICES[request.headers["Host"].partition(":")[0]](request)


class MailServer(socketserver.ThreadingTCPServer):
    """It knows no user called `gone`, puts off those that are `busy`, and takes `lottery` for spam."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _MailHandler)
        self.url = f"mailto://127.0.0.1:{self.server_address[1]}?from=recur@example.org"
        self.busy = set()
        self.delivered = []  # each a recipient and a message
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _MailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        recipients = []
        for line in self.rfile:
            verb, reply = line[:4].upper(), b"250 ok"
            if verb == b"MAIL":
                recipients = []
            elif verb == b"RCPT":
                user = re.search("<(.*)@", line.decode())[1]
                if user == "gone":
                    reply = b"550 no such user"
                elif user in self.server.busy:
                    reply = b"451 try later"
                else:
                    recipients.append(user)
            elif verb == b"DATA":
                reply = self._receive(recipients)
            self.wfile.write(reply + b"\r\n")

    def _receive(self, recipients):
        self.wfile.write(b"354 go on\r\n")
        mail = message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")), policy=policy.default)
        if "lottery" in mail.get_content():
            return b"554 spam"
        self.server.delivered += [(recipient, mail) for recipient in recipients]
        return b"250 ok"
