"""Against a real SMTP server on loopback."""

import email
import email.policy
import socket

import pytest
from aiosmtpd.controller import Controller
from django.core.exceptions import ImproperlyConfigured

from agentops.mail_settings import mail_settings
from runs.models import InboxItem
from runs.notifying import digests
from runs.notifying.models import Digest
from tests.support.agents import call
from tests.web.site import Page, client_for


@pytest.fixture
def post_office(settings):
    class Box(list):
        refusing = False

        async def handle_DATA(self, server, session, envelope):
            if not self.refusing:
                self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "451 Not now" if self.refusing else "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    controller = Controller(box := Box(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    settings.AGENTOPS_SMTP_URL, settings.EMAIL_BACKEND = (
        f"smtp+plain://127.0.0.1:{port}",
        "django.core.mail.backends.smtp.EmailBackend",
    )
    for name, value in mail_settings(settings.AGENTOPS_SMTP_URL, "ops@example.com").items():
        setattr(settings, name, value)
    yield box
    controller.stop()


def next_turn():
    Digest.objects.update(due_ms=0)
    return digests.send_due("https://ops.example.com")


def test_an_owner_gets_one_mail_for_what_is_new_and_nothing_labelled(lab, admin, post_office):
    olive, omar = client_for(admin, "olive"), client_for(admin, "omar")
    assert (
        "not an e-mail address" in Page(olive.post("/email/", {"address": "a\nBcc: b@c.io", "wanted": "on"}), 400).text
    )
    for client in (olive, omar):
        client.post("/email/", {"address": f"{client.user.username}@example.com", "wanted": "on"})
    tools = {"pay": 'approval = { approvers = ["olive"] }', "look": 'label = "confidential"'}
    plain = lab.run(call("pay", invoice="A-17"), tools=tools)
    lab.run(call("look", what="a"), call("pay", invoice="Quillfeather"), tools=tools)

    post_office.refusing = True
    assert next_turn() == 0
    post_office.refusing = False
    assert (digests.send_due(""), next_turn(), next_turn()) == (0, 1, 0)
    (mail,) = post_office
    text = mail.get_content()
    assert (mail["To"], mail["Subject"]) == ("olive@example.com", "2 items for you in Default")
    assert ("invoice A-17" in text, "Quillfeather" in text, "[withheld" in text) == (True, False, True)
    assert f"https://ops.example.com/runs/{plain.uid}/approvals/" in text

    InboxItem.objects.filter(run=plain).update(due_ms=1)
    assert (next_turn(), "overdue since" in post_office[1].get_content()) == (1, True)
    olive.post("/email/", {"address": "olive@example.com"})
    lab.run(call("pay", invoice="B"), tools=tools)
    assert next_turn() == 0


def test_the_address_of_the_mail_server_says_how_to_reach_it():
    given = mail_settings("smtp://ops%40x.io:p%2Fw@mail.x.io", "ops@x.io")
    assert [given[f"EMAIL_{name}"] for name in ("HOST_USER", "HOST_PASSWORD", "PORT", "USE_TLS")] == [
        "ops@x.io",
        "p/w",
        587,
        True,
    ]
    for url, sender in (("mail.x.io", "a@b"), ("http://x:1", "a@b"), ("smtp://x", "")):
        with pytest.raises(ImproperlyConfigured):
            mail_settings(url, sender)
