import pytest
from django.db import connection

from benchmarks.stores import NotDurable, durable_journal


def test_a_contender_that_does_not_wait_for_the_disk_is_refused(transactional_db):
    relax = {"sqlite": "PRAGMA synchronous = NORMAL", "postgresql": "SET synchronous_commit = off"}
    own = connection.Database.connect(**connection.get_connection_params())
    own.execute(relax[connection.vendor])
    with pytest.raises(NotDurable, match=r"synchronous=NORMAL|(fsync|synchronous_commit)=off"):
        durable_journal(own)
    own.close()
