from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.test import Client
from django.utils import timezone

from access import audit, throttle
from access.accounts import set_member
from access.credentials import SignInCount
from access.errors import Denied, Throttled
from access.models import Role

PASSWORD = "a long walk home"


@pytest.fixture(autouse=True)
def ada(admin):
    user = set_member(admin, "ada", Role.OPERATOR)
    user.set_password(PASSWORD)
    user.save()


def sign_in(password, address="127.0.0.1", name="ada", client=None):
    return (client or Client()).post("/sign-in/", {"username": name, "password": password}, REMOTE_ADDR=address)


def test_strangers_lock_out_neither_another_address_nor_a_known_browser(monkeypatch):
    monkeypatch.setattr(throttle, "FOR_A_NAME", 7)
    assert [sign_in("guess").status_code for _ in range(6)] == [400] * 5 + [429]
    assert 0 < int(sign_in(PASSWORD)["Retry-After"]) <= 300
    known = Client()
    assert sign_in(PASSWORD, "127.0.0.2", client=known).status_code == 302
    known.post("/sign-out/")
    assert [sign_in("guess", f"127.0.1.{n}").status_code for n in range(3)] == [400, 400, 429]
    assert sign_in(PASSWORD, client=known).status_code == 302
    SignInCount.objects.update(ends_at=timezone.now())
    assert sign_in(PASSWORD).status_code == 302


def test_an_address_has_one_limit_for_names_links_and_invitations(client, monkeypatch):
    monkeypatch.setattr(throttle, "FOR_AN_ADDRESS", 3)
    assert sign_in("guess", name="nobody").status_code == 400
    for status in (403, 429):
        for path in ("/sign-in/guess/", "/join/guess/"):
            response = client.get(path)
            assert (response.status_code, "Retry-After" in response) == (status, status == 429)
    assert [sign_in("x", f"fd00::{n}", f"n{n}").status_code for n in range(4)] == [400, 400, 400, 429]


def test_parallel_guesses_get_no_more_tries():
    def guess(_):
        try:
            with throttle.attempt("127.0.0.1", "ada"):
                raise Denied
        except (Denied, Throttled) as refusal:
            return type(refusal)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(guess, range(12))).count(Denied) == throttle.FOR_A_NAME_AT_AN_ADDRESS


def test_the_log_has_the_story_but_no_mistyped_password(admin, client):
    sign_in("ada", name=PASSWORD)
    sign_in("guess")
    sign_in(PASSWORD, client=client)
    new = {"new_password1": "another long walk", "new_password2": "another long walk"}
    client.post("/password/", {**new, "old_password": "guess"})
    client.post("/password/", {**new, "old_password": PASSWORD})
    client.post("/sign-out/")
    assert [(entry.action, entry.subject) for entry in audit.entries(admin, "sign_in", "password")][::-1] == [
        ("sign_in.failed", "no known account"),
        ("sign_in.failed", "ada"),
        ("sign_in.succeeded", "ada"),
        ("sign_in.failed", "ada"),
        ("password.changed", "ada"),
        ("sign_in.ended", "ada"),
    ]
    assert PASSWORD not in str([*audit.entries(admin).values(), *SignInCount.objects.values()])
