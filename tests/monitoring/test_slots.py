"""The shared limit on calls to a provider."""

import threading

import openai
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentops.demo.standin import Answer
from agentops.gateway import queueing
from agentops.settings import _provider_calls
from runs import actions
from runs.clock import now_ms
from runs.engine import leases, slots
from runs.monitoring.models import ProviderTicket
from tests.support.agents import wait_until
from tests.support.serving import serving, token_for

HELLO = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "Hello."}]}


def test_the_setting_names_endpoints_and_refuses_the_rest(settings):
    settings.AGENTOPS_PROVIDER_CALLS = _provider_calls("50, spare=10 stand-in=0")
    assert [slots.limit_of(name) for name in ("default", "spare", "stand-in")] == [50, 10, 0]
    for text in ("many", "-1", "2.5", "spare=", "SPARE=3", "10000"):
        with pytest.raises(ImproperlyConfigured, match="AGENTOPS_PROVIDER_CALLS"):
            _provider_calls(text)


def test_runs_and_the_gateway_share_the_limit_and_without_one_no_query_is_made(lab, admin, settings, monkeypatch):
    with CaptureQueriesContext(connection) as queries:
        lab.run()
    assert queries
    assert not [query for query in queries if "ticket" in query["sql"]]

    settings.AGENTOPS_PROVIDER_CALLS = {"default": 2}
    runs = [actions.start_run(admin, "clerk", "Go.", {"world": "w"}) for _ in range(3)]
    inside, most, go_on, replies = [], [], threading.Event(), []

    def brain(request):
        inside.append(1)
        most.append(len(inside))
        go_on.wait(30)
        inside.pop()
        return Answer("Done.")

    lab.brain = brain
    with serving() as url, openai.OpenAI(base_url=f"{url}/v1", api_key=token_for(admin), max_retries=0) as client:
        for run in runs:
            lab.in_thread(lambda run=run: lab.go_on(run))
            lab.in_thread(lambda: replies.append(client.chat.completions.create(**HELLO)))
        wait_until(lambda: ProviderTicket.objects.count() == 6 and len(inside) == 2)
        with pytest.raises(openai.APITimeoutError):
            client.chat.completions.create(**HELLO, timeout=0.1)
        monkeypatch.setattr(queueing, "MOST_WAIT_SECONDS", 0)
        with pytest.raises(openai.RateLimitError, match="All 2 slots"):
            client.chat.completions.create(**HELLO)
        go_on.set()
        lab.join_threads()

    assert (len(most), max(most), len(replies), ProviderTicket.objects.count()) == (6, 2, 3, 0)
    assert {lab.fresh(run).status for run in runs} == {"completed"}


def test_a_run_that_waits_keeps_its_lease_and_its_place_and_can_be_paused(lab, admin, settings):
    settings.AGENTOPS_PROVIDER_CALLS, settings.AGENTOPS_LEASE_SECONDS = {"": 1}, 1
    holder = ProviderTicket.objects.create(endpoint="default", slots=1, until_ms=now_ms() + 60_000)
    run, drivers = lab.start(), []
    lab.in_thread(lambda: drivers.append(connection._connections["default"]) or lab.go_on(run))
    ticket = wait_until(ProviderTicket.objects.filter(run_uid=run.uid).first)
    leased_until = lab.fresh(run).lease_until_ms

    wait_until(lambda: ProviderTicket.objects.filter(until_ms__gt=ticket.until_ms, run_uid=run.uid).exists())
    wait_until(lambda: lab.fresh(run).lease_until_ms > leased_until)
    assert connection.vendor == "sqlite" or drivers[0].connection is None
    actions.pause(admin, run.uid)
    lab.join_threads()
    assert (lab.fresh(run).status, leases.holder(lab.fresh(run)), lab.model.requests) == ("paused", "nobody", [])
    assert list(ProviderTicket.objects.all()) == [holder]


def test_turns_come_in_order_and_a_thawed_waiter_joins_again_at_the_back(transactional_db, settings):
    settings.AGENTOPS_PROVIDER_CALLS = {"": 1}
    first, thawed, third = (slots.join_line("default") for _ in range(3))
    elsewhere = slots.join_line("spare")
    ProviderTicket.objects.filter(pk=thawed.key).delete()

    def admitted():
        return [one.admitted.is_set() for one in (first, thawed, third, elsewhere)]

    assert admitted() == [True, False, False, True]
    slots.leave(first)
    wait_until(lambda: thawed.key > third.key)
    assert admitted() == [True, False, True, True]
    slots.leave(third)
    assert thawed.admitted.wait(30)
    for ticket in (thawed, elsewhere):
        slots.leave(ticket)
