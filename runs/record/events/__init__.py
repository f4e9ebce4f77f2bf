"""The kinds of event. A payload holds ids, numbers, enums and digests; each docstring names the event's evidence.

Stored payloads must always decode: give a new field a default, or raise the kind's VERSION and add an upcast.
"""

from runs.record.events.base import *  # noqa: F403
from runs.record.events.branches import *  # noqa: F403
from runs.record.events.calls import *  # noqa: F403
from runs.record.events.context import *  # noqa: F403
from runs.record.events.custody import *  # noqa: F403
from runs.record.events.lifecycle import *  # noqa: F403
from runs.record.events.people import *  # noqa: F403
from runs.record.events.review import *  # noqa: F403
