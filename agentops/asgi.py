"""The ASGI application: pages over HTTP, and live runs over WebSockets."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentops.settings")
# This sets Django up, which must come before any import of a model.
_pages = get_asgi_application()

from agentops.web.routing import route  # noqa: E402

application = route(_pages)
