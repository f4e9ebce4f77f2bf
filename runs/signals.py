"""Hints sent after a commit. The database is the truth: losing one only delays a page or a worker."""

from django.dispatch import Signal

# Both carry `run_id`.
run_changed = Signal()
run_due = Signal()
