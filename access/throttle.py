"""Limits on failed sign-ins, counted in the database so that every process shares them."""

import ipaddress
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac

from access.credentials import SignInCount
from access.errors import Throttled
from access.transactions import write_transaction

WINDOW = timedelta(minutes=5)
FOR_A_NAME_AT_AN_ADDRESS = 5
# More than one address can use up, even across the edge of a window.
FOR_A_NAME = 20
FOR_AN_ADDRESS = 30
FOR_A_KNOWN_BROWSER = 5


@contextmanager
def attempt(address: str, name: str = "", browser: str = "") -> Iterator[None]:
    """Counts a try before the block, so that parallel guesses gain nothing, and takes it back unless the block raises.

    `browser` names one that has signed in under `name` before. It has a count of its own, which no stranger can use up.
    """
    network = _network(address)
    limits = {_key("address", network): FOR_AN_ADDRESS}
    if browser:
        limits = {_key("browser", browser): FOR_A_KNOWN_BROWSER}
    elif name:
        limits |= {_key("name", name): FOR_A_NAME, _key("pair", f"{network} {name}"): FOR_A_NAME_AT_AN_ADDRESS}
    now = timezone.now()
    # A flood of refused tries costs only reads.
    for count in SignInCount.objects.filter(key__in=limits, ends_at__gt=now).order_by("-ends_at"):
        if count.tries >= limits[count.key]:
            raise Throttled(math.ceil((count.ends_at - now).total_seconds()))
    with write_transaction():
        SignInCount.objects.filter(ends_at__lte=now).delete()
    counted = []
    with write_transaction():
        for key in sorted(limits):
            count, _ = SignInCount.objects.get_or_create(key=key, defaults={"ends_at": now + WINDOW})
            if not SignInCount.objects.filter(pk=count.pk, tries__lt=limits[key]).update(tries=F("tries") + 1):
                raise Throttled(math.ceil((count.ends_at - now).total_seconds()))
            counted.append(count.pk)
    yield
    with write_transaction():
        for pk in counted:
            SignInCount.objects.filter(pk=pk).update(tries=F("tries") - 1)


def _key(kind: str, value: str) -> str:
    """Keyed, as what was typed for a name may be a password."""
    return salted_hmac(f"throttle.{kind}", value.encode(errors="replace"), algorithm="sha256").hexdigest()


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return str(parsed)
