from django.urls import include, path

from agentops.web.pages import annotating, branching, comparing, resuming, run, steering, stopped, transcripts

_run = [
    path("pause/", steering.pause, name="pause"),
    path("cancel/", steering.cancel, name="cancel"),
    path("rerun/", steering.rerun, name="rerun"),
    path("settle/", steering.settle, name="settle"),
    path("resume/", resuming.resume, name="resume"),
    path("drill/", resuming.drill_page, name="drill"),
    path("rollback/", branching.roll_back, name="rollback"),
    path("fork/", branching.fork, name="fork"),
    path("revise/", branching.revise, name="revise"),
    path("messages/download/", transcripts.download_messages, name="messages-download"),
    path("strip/", run.strip_part, name="strip"),
    path("events/<ordinal:seq>/note/", annotating.add_note, name="add-note"),
    path("compare/", comparing.compare_runs, name="compare-runs"),
]
urlpatterns = [
    path("stopped/", stopped.stopped_page, name="stopped"),
    path("runs/<str:run_id>/", include(_run)),
]
