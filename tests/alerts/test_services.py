"""Each service's format and limits, as a pasted hook and as an Apprise URL."""

import socket
import ssl
import subprocess

import pytest

from recur.actions.runs import trigger
from recur.alerts import deliver
from recur.alerts.message import compose
from recur.model.alert import Address, Alert, AlertKind
from tests.alerts.receiver import Receiver
from tests.alerts.services import HOSTS, MailServer, shown

WORKFLOW = "workflows/abc/triggers/manual/paths/invoke?api-version=1&sig=abc"
HOOKS = [
    "https://hooks.slack.com/services/T000/B000/XXXX",
    "https://discord.com/api/webhooks/1234567890/token",
    f"https://prod-1.westus.logic.azure.com:443/{WORKFLOW}",
    f"https://a.environment.api.powerplatform.com:443/powerautomate/automations/direct/{WORKFLOW}",
    "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=k&token=t",
    "https://ntfy.sh/topic",
    "https://api.telegram.org/bot123456789:token/sendMessage?chat_id=1",
]
APPRISE_URLS = [
    "slack://T000/B000/XXXX",
    "discord://1234567890/token",
    "workflows://prod-1.westus.logic.azure.com:443/abc/signature",
    "gchat://AAAA/key/token",
    "ntfy://topic",
    "tgram://123456789:token/1",
]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "services.pem"
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", f"subjectAltName={names}", "-keyout", path, "-out", path]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    return str(path)


@pytest.fixture
def service(certificate, monkeypatch):
    """Every host name leads to this server, so nothing leaves the machine."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with Receiver(context) as server:
        here = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", server.server_address)]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: here)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
        deliver._opener.cache_clear()
        yield server
    deliver._opener.cache_clear()


def send(url, body):
    if not url.startswith("https"):
        pytest.importorskip("apprise")
    address = Address(target=url)
    alert = Alert(
        created=0,
        due=0,
        kind=AlertKind.OUTPUT,
        schedule="job",
        run=1,
        address=address,
        channel="",
        title="job output",
        body=body,
    )
    deliver.send(address, compose([alert], {alert.kind: 1}, 0), "host")


@pytest.mark.parametrize("url", [*HOOKS, *APPRISE_URLS])
def test_a_message_of_any_size_keeps_its_start_and_its_end_within_the_limit(service, url):
    for filler in ("", "x" * 2100, "<" * 9000, "é\N{FIRE}" * 3000, "a  & b\n" * 1500):
        send(url, f"START {filler} END")
        text = shown(service.accepted.pop())
        assert "START" in text and "END" in text
        assert "…" in text or len(text) > len(filler)
        assert len(text) > min(len(filler), 150)
        assert service.accepted == []


@pytest.mark.parametrize(
    "url", [url for url in (*HOOKS, *APPRISE_URLS) if "discord" in url or "chat.g" in url or "gchat" in url]
)
def test_output_calls_on_nobody(service, url):
    send(url, "@everyone <@123> <users/all> ```")
    text = shown(service.accepted[0])
    assert not any(mention in text for mention in ("@everyone", "<@123>", "<users/all>"))
    assert url not in HOOKS or text.count("```") == 2


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_service_that_asks_apprise_to_wait_gets_one_try(world, post, service):
    pytest.importorskip("apprise")
    service.manner, service.headers = 429, {"Retry-After": "120"}
    fail(world, post, "discord://1234567890/token")
    assert len(service.tried) == 1
    assert [alert.due - world.now for alert in post.outbox()] == [120]


@pytest.fixture
def mail_server():
    pytest.importorskip("apprise")
    with MailServer() as server:
        yield server


def fail(world, post, url, output=b""):
    world.sync(f"jobs: {{job: {{command: 'false', notify: '{url}'}}}}")
    trigger(world.session, "job")
    world.work_off(code=1, output=output)
    world.later("2s")
    post.deliver()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "recipients", ["to=gone@example.org,ops@example.org", "to=ops@example.org&cc=gone@example.org"]
)
def test_mail_with_one_refused_recipient_reaches_the_other_once(world, post, mail_server, recipients):
    fail(world, post, f"{mail_server.url}&{recipients}")
    world.later("1h")
    post.deliver()
    [(recipient, mail)] = mail_server.delivered
    assert (recipient, mail["Subject"]) == ("ops", "recur: job failed")
    [alert] = post.outbox()
    assert alert.error.endswith("only some recipients got it: the mail server refused an address (SMTP 550)")


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_mail_that_is_taken_for_spam_arrives_as_its_title(world, post, mail_server):
    fail(world, post, f"{mail_server.url}&to=ops@example.org", b"lottery")
    [(_, mail)] = mail_server.delivered
    assert mail["Subject"] == "recur: job failed"
    assert "recur logs 1" in mail.get_content()
    assert post.outbox() == []


@pytest.mark.parametrize("recipients", ["to=ops@a.org,dev@a.org", "to=ops@a.org&cc=dev@a.org"])
def test_a_busy_recipient_gets_each_alert_later_and_holds_up_nobody(world, post, mail_server, recipients):
    def subjects(user):
        return [mail["Subject"] for recipient, mail in mail_server.delivered if recipient == user]

    mail_server.busy = {"dev"}
    fail(world, post, f"{mail_server.url}&{recipients}")
    world.later("2h")
    post.deliver()
    trigger(world.session, "job")
    world.work_off()
    world.later("2s")
    post.deliver()
    assert (subjects("ops"), subjects("dev")) == (["recur: job failed", "recur: job recovered"], [])

    mail_server.busy = set()
    world.later("5m")
    post.deliver()
    assert len(subjects("ops")) == 2
    assert subjects("dev") == ["recur: 2 alerts (1 failed, 1 recovered)"]
    assert post.outbox() == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_topic_that_was_down_is_the_only_one_tried_again(world, post, service):
    pytest.importorskip("apprise")
    service.manner = lambda request: 503 if request.json["topic"] == "second" else 200
    fail(world, post, "ntfy://first/second?mode=cloud")
    service.manner = 200
    world.later("2s")
    post.deliver()
    assert [request.json["topic"] for request in service.accepted] == ["first", "second"]
    assert post.outbox() == []
