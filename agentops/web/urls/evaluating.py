from django.urls import path

from agentops.web.pages import evaluations

urlpatterns = [
    path("evaluations/", evaluations.evaluation_list, name="evaluations"),
    path("evaluations/<str:evaluation_id>/", evaluations.evaluation_page, name="evaluation"),
]
