"""The long-running commands: the web server, the worker and the scheduler."""

import os
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import NoReturn

import click
import psutil
import uvicorn
from django.conf import settings

from access.accounts import FIRST_ADMIN, admin_can_sign_in, set_member
from access.actors import command_line_actor
from access.errors import BadInput
from access.models import Role
from agentops.address import DEFAULT_PORT, served_url_file
from agentops.beating import require_the_same_store
from agentops.celery import send_wake_ups, stopping
from agentops.cli.admin import sign_in_link
from agentops.cli.output import note, say
from agentops.demo import endpoint
from agentops.demo.opening import open_demo
from agentops.pulse import start_pulse
from agentops.web.live import connect_signals
from agentops.worker import start_upkeep, start_worker, wait_for_calls
from runs.describing import counted

_EVERY_ADDRESS = ("0.0.0.0", "::")
threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1000),
    default=16,
    show_default=True,
    help="How many runs a worker drives at once.",
)
pulse_option = click.option(
    "--pulse", type=click.Path(dir_okay=False, path_type=Path), help="Keep a file up to date for `agentops probe`."
)
upkeep_option = click.option(
    "--upkeep/--no-upkeep", default=True, help="With --no-upkeep, the worker leaves that to `agentops scheduler`."
)


@click.command()
@click.option("--demo", is_flag=True, help="Deploy the example agents and run them on the scripted stand-in model.")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 picks a free one."
)
@click.option("--worker/--no-worker", "with_worker", default=None, help="[default: a worker, unless REDIS_URL is set]")
@threads_option
@upkeep_option
def serve(demo: bool, host: str, port: int, with_worker: bool | None, threads: int, upkeep: bool) -> None:
    require_the_same_store()
    listener = _listen(host, port)
    shown_host = "127.0.0.1" if host in _EVERY_ADDRESS else _in_url(host)
    url = f"http://{shown_host}:{listener.getsockname()[1]}"
    served_url_file().write_text(url)
    settings.ALLOWED_HOSTS += _own_names() if host in _EVERY_ADDRESS else [shown_host]

    from agentops.asgi import application

    connect_signals()
    if settings.REDIS_URL:
        send_wake_ups()

    def begin_work() -> None:
        endpoint.set_pace(settings.AGENTOPS_STAND_IN_SECONDS)
        if with_worker or (with_worker is None and (demo or not settings.REDIS_URL)):
            start_worker(threads, upkeep)

    page = "/"
    if demo:
        page = open_demo(command_line_actor(), begin_work)
    else:
        begin_work()
    greeting = _greeting(settings.AGENTOPS_PUBLIC_URL or url, page)
    config = uvicorn.Config(application, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=3)
    # uvicorn raises the signal that stopped it again, which would end the process before the worker has.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    _Server(config, greeting).run([listener])
    _shut_down()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, greeting: str) -> None:
        super().__init__(config)
        self._greeting = greeting

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        say(self._greeting)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such address"
        raise BadInput(f"Cannot listen on {host}, port {port}: {reason}. Try another --port or --host.") from None
    # Connections inherit this; without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _own_names() -> list[str]:
    addresses = [address for interface in psutil.net_if_addrs().values() for address in interface]
    internet = (socket.AF_INET, socket.AF_INET6)
    return [socket.gethostname(), *(_in_url(a.address) for a in addresses if a.family in internet)]


def _greeting(url: str, page: str) -> str:
    actor = command_line_actor()
    lines = [f"AgentOps is running, with its data in {settings.AGENTOPS_HOME}. Ctrl-C stops it."]
    if admin_can_sign_in(actor.workspace):
        lines.append(f"Open {url}{page}")
    else:
        link = sign_in_link(set_member(actor, FIRST_ADMIN, Role.ADMIN))
        lines.append(f"Sign in with this one-time link: {link}" + (f"?next={page}" if page != "/" else ""))
    return "\n".join(lines)


@click.command()
@threads_option
@upkeep_option
@pulse_option
def worker(threads: int, upkeep: bool, pulse: Path | None) -> None:
    """Start a worker. Without REDIS_URL it finds its runs in the database, within a second."""
    require_the_same_store()
    told_to_stop = _stop_signal()
    if pulse:
        start_pulse(pulse)
    connect_signals()
    endpoint.set_pace(settings.AGENTOPS_STAND_IN_SECONDS)
    consumer = start_worker(threads, upkeep)
    say(f"A worker with {counted(threads, 'thread')} is running. Ctrl-C stops it.")
    while consumer.is_alive() and not told_to_stop.wait(1):
        pass
    _shut_down(0 if told_to_stop.is_set() else 1)


@click.command()
@pulse_option
def scheduler(pulse: Path | None) -> None:
    """Do the upkeep and drive no runs: schedules, retention, seals, the search index, notifications and traces."""
    require_the_same_store()
    told_to_stop = _stop_signal()
    if pulse:
        start_pulse(pulse)
    connect_signals()
    if settings.REDIS_URL:
        send_wake_ups()
    start_upkeep()
    say("The scheduler is running. Ctrl-C stops it.")
    told_to_stop.wait()
    _shut_down()


def _stop_signal() -> threading.Event:
    told_to_stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: told_to_stop.set())
    return told_to_stop


def _shut_down(code: int = 0) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    stopping.set()
    note("Stopping once the calls in flight have ended. Press Ctrl-C again to stop now.")
    wait_for_calls()
    sys.stdout.flush()
    # A normal exit would wait for every pool thread, however long its call takes.
    os._exit(code)
