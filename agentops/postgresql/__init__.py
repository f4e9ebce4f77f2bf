"""Django's PostgreSQL backend, made to outlast a restart of the server and a frozen client."""
