"""Against a receiver on loopback. The guard on addresses is asked, and nothing is sent to what it refuses."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address, ip_network

import pytest
from standardwebhooks import Webhook as Verifier

from access.errors import BadInput
from access.models import Role
from runs.clock import now_ms
from runs.notifying import addresses, delivering, webhooks
from runs.notifying.models import Delivery
from runs.record import projections
from runs.record.journal import Journal
from runs.review import deliverables
from tests.support.agents import call
from tests.support.reporting import FIRST, Desk
from tests.web.site import Page, client_for


@pytest.fixture
def receiver(settings):
    settings.AGENTOPS_WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    release = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            if (status := server.answers.pop(0) if server.answers else 204) == "hang":
                release.wait(30)
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        release.set()
        server.shutdown()


def try_now():
    Delivery.objects.exclude(due_ms=None).update(due_ms=1)
    delivering.deliver_due()
    return Delivery.objects.latest("pk")


def test_each_topic_arrives_once_signed_and_without_text(lab, admin, receiver):
    hook = webhooks.create(admin, receiver.url)
    halted = lab.run(call("look", what="a"), goal="Quillfeather", tables="[limits]\nsteps = 1")
    webhooks.create(admin, receiver.url + "/none", ["run.failed"], "clerk")
    desk = Desk(lab)
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    deliverables.accept(admin, run.uid, 1)
    lab.go_on(run)
    with Journal.reopened(run).commit():
        projections.rebuild(lab.fresh(run))
    while delivering.deliver_due():
        pass

    told = sorted((Verifier(hook.secret).verify(*sent) for sent in receiver.got), key=lambda it: it["timestamp"])
    assert [it["type"] for it in told] == ["run.halted", "run.waiting", "deliverable.accepted", "run.completed"]
    assert (told[0]["data"]["run"], told[0]["data"]["cause"], told[2]["data"]["version"]) == (
        halted.uid,
        "step_limit",
        1,
    )
    assert "Quillfeather" not in str(receiver.got)
    lab.model.inject("402")
    lab.run()
    delivering.deliver_due()
    assert [b"run.failed" in body for body, _ in receiver.got[4:]] == [True, True]


def test_a_failure_is_tried_again_under_the_same_id_until_it_is_given_up(admin, receiver, monkeypatch):
    monkeypatch.setattr(delivering, "TIMEOUT_SECONDS", 0.5)
    hook = webhooks.create(admin, receiver.url)
    receiver.answers += [500, 302, "hang"]
    webhooks.send_test(admin, hook.uid)
    assert (try_now().due_ms > now_ms(), delivering.deliver_due()) == (True, 0)
    *_, delivery = (try_now() for _ in range(3))
    assert [type(outcome) is str or outcome for _, outcome in delivery.tries] == [500, 302, True, 204]
    assert (delivery.delivered, {headers["webhook-id"] for _, headers in receiver.got}) == (True, {delivery.uid})

    monkeypatch.setattr(delivering, "WAITS_SECONDS", (5,))
    receiver.answers += [500, 500, 410]
    webhooks.send_test(admin, hook.uid)
    *_, given_up = try_now(), try_now()
    assert (given_up.delivered, given_up.due_ms) == (False, None)
    webhooks.send_again(admin, hook.uid, given_up.uid)
    assert try_now().webhook.paused


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.0.0.1",
        "192.168.1.1",
        "169.254.0.7",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "::",
        "fd00::1",
        "fe80::1",
        "fec0::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_a_private_address_is_not_allowed(address):
    assert (addresses.is_allowed(ip_address(address)), addresses.is_allowed(ip_address("93.184.216.34"))) == (
        False,
        True,
    )


@pytest.mark.parametrize("url", ["ftp://a/", "http://", "http://a:99999/", "http://u:p@a/", "http://a/\n", "a" * 3000])
def test_an_unfit_address_is_refused(url):
    with pytest.raises(BadInput):
        addresses.checked_url(url)


def test_the_address_is_checked_when_it_is_set_and_again_for_each_try(admin, receiver, settings, monkeypatch):
    monkeypatch.setattr(addresses, "look_up", lambda host: [ip_address("127.0.0.1")])
    hook = webhooks.create(admin, receiver.url.replace("127.0.0.1", "hooks.invalid"))
    webhooks.send_test(admin, hook.uid)
    assert (try_now().delivered, receiver.got[0][1]["Host"]) == (True, f"hooks.invalid:{receiver.server_port}")

    settings.AGENTOPS_WEBHOOK_NETWORKS = []
    with pytest.raises(BadInput, match="private address"):
        webhooks.create(admin, receiver.url)
    webhooks.send_test(admin, hook.uid)
    assert ("private address" in try_now().tries[0][1], len(receiver.got)) == (True, 1)


def test_the_page_shows_the_secret_once_and_then_the_log(admin, receiver):
    ada = client_for(admin, "ada", Role.ADMIN)
    made = Page(ada.post("/admin/webhooks/", {"verb": "create", "url": receiver.url, "topics": ["run.failed"]}))
    hook = webhooks.webhooks(admin).get()
    assert (hook.secret in made.text, hook.secret in Page(ada.get("/admin/webhooks/")).html) == (True, False)
    receiver.answers.append(503)
    ada.post(at := f"/admin/webhooks/{hook.uid}/", {"verb": "test"})
    try_now()
    assert "HTTP 503 Next try at" in Page(ada.get(at)).text
    ada.post(at, {"verb": "delete"})
    assert not Delivery.objects.exists()
