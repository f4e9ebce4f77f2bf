from django.urls import path

from agentops.web.pages import evidence, search

urlpatterns = [
    path("search/", search.search_page, name="search"),
    path("evidence/<str:ref>/", evidence.evidence_page, name="evidence"),
    path("evidence/<str:ref>/download/", evidence.download, name="download"),
]
