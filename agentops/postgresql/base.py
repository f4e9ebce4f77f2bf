from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base

# A loaded machine may keep a healthy process waiting for longer than a very short lease.
LEAST_IDLE_SECONDS = 5.0


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """A restart leaves the pool full of dead connections, and its own check sleeps longer after each."""
        for _ in range(self.pool.max_size if self.pool else 0):
            connection = super().get_new_connection(conn_params)
            try:
                return _limited(connection)
            except psycopg.Error:
                connection.close()
                self.pool.putconn(connection)
        return super().get_new_connection(conn_params)


def _limited(connection: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
    """A process that is frozen inside a transaction loses its locks when it loses its leases."""
    milliseconds = min(int(max(settings.AGENTOPS_LEASE_SECONDS, LEAST_IDLE_SECONDS) * 1000), 2**31 - 1)
    connection.autocommit = True
    connection.execute(b"SET idle_in_transaction_session_timeout = %d" % milliseconds)
    return connection
