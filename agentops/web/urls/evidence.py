from django.urls import path

from agentops.web.pages import evidence

urlpatterns = [
    path("evidence/<str:ref>/", evidence.evidence_page, name="evidence"),
    path("evidence/<str:ref>/download/", evidence.download, name="download"),
]
