from django.urls import include, path

from agentops.web.pages import approvals

_run = [
    path("approvals/<ordinal:seq>/", approvals.approval_page, name="approval"),
]
urlpatterns = [
    path("inbox/", approvals.inbox_page, name="inbox"),
    path("runs/<str:run_id>/", include(_run)),
]
