from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from agentops.api import reference, traces
from agentops.api.resources import ENDPOINTS
from agentops.api.views import no_such_route, view_of

_BY_PATH = {one.path: [same for same in ENDPOINTS if same.path == one.path] for one in ENDPOINTS}

urlpatterns = [
    path("api/", reference.reference_page, name="api-reference"),
    path("api/v1/openapi.json", reference.schema_file, name="api-schema"),
    *(path(f"api/v1/{found[0].route}", view_of(found), name=f"api.{found[0].name}") for found in _BY_PATH.values()),
    path("v1/traces", traces.take_traces, name="traces"),
    re_path("^api/v1/(?P<rest>.*)", csrf_exempt(no_such_route), name="api-missing"),
]
