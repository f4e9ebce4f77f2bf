from django.urls import include, path

from agentops.web.pages import approvals, inbox

_run = [
    path("approvals/<ordinal:seq>/", approvals.approval_page, name="approval"),
    path("questions/<ordinal:seq>/", approvals.question_page, name="question"),
]
urlpatterns = [
    path("inbox/", inbox.inbox_page, name="inbox"),
    path("runs/<str:run_id>/", include(_run)),
]
