from django.urls import include, path

from agentops.web.pages import steering

_run = [
    path("pause/", steering.pause, name="pause"),
    path("resume/", steering.resume, name="resume"),
    path("cancel/", steering.cancel, name="cancel"),
    path("settle/", steering.settle, name="settle"),
]
urlpatterns = [
    path("runs/<str:run_id>/", include(_run)),
]
