import threading
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from access import accounts
from access.actors import actor_for
from access.errors import BadInput, Denied
from access.models import Role, SignInLink
from access.transactions import FairLock, write_transaction


def test_a_sign_in_link_works_once_within_its_day_and_is_stored_hashed(admin):
    user = accounts.set_member(admin, "ada", Role.REVIEWER)
    token, expired = accounts.new_sign_in_token(user), accounts.new_sign_in_token(user)
    assert token not in str(list(SignInLink.objects.values()))
    assert not user.has_usable_password()

    assert accounts.redeem_sign_in_token(token) == user
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    for dead in (token, expired, "\0"):
        with pytest.raises(Denied):
            accounts.redeem_sign_in_token(dead)


def test_each_role_includes_the_ones_below_it(admin):
    actors = [actor_for(accounts.set_member(admin, role.value, role)) for role in Role]

    assert [[actor.may(role) for role in Role] for actor in actors] == [
        [True, False, False], [True, True, False], [True, True, True]
    ]  # fmt: skip
    with pytest.raises(Denied, match="admin role"):
        accounts.set_member(actors[1], "friend", Role.ADMIN)


@pytest.mark.parametrize("name", ["", "two words", "a\0", "x" * 200])
def test_a_bad_user_name_is_refused(admin, name):
    with pytest.raises(BadInput, match="cannot be a user name"):
        accounts.set_member(admin, name, Role.REVIEWER)


def test_write_transactions_do_not_nest(admin):
    with write_transaction(), pytest.raises(RuntimeError), write_transaction():
        pass


def test_writers_take_turns_in_the_order_they_came():
    lock, order = FairLock(), []

    def write(number):
        with lock.turn():
            order.append(number)

    threads = [threading.Thread(target=write, args=[number]) for number in range(6)]
    with lock.turn():
        for waiting, thread in enumerate(threads, 2):
            thread.start()
            while len(lock._line) < waiting:
                time.sleep(0.001)
    write(6)
    assert order == list(range(7))
