from django.urls import path

from agentops.web.pages import monitoring

urlpatterns = [
    path("admin/health/", monitoring.health_page, name="admin-health"),
    path("metrics", monitoring.metrics, name="prometheus"),
]
