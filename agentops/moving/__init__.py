"""Moving an embedded install to PostgreSQL."""
