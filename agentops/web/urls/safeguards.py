from django.urls import path

from agentops.web.pages import erasures, labels, retention, secrets

urlpatterns = [
    path("admin/labels/", labels.labels_page, name="labels"),
    path("admin/secrets/", secrets.secrets_page, name="secrets"),
    path("admin/retention/", retention.retention_page, name="retention"),
    path("admin/erasures/", erasures.erasures_page, name="erasures"),
    path("admin/erasures/<str:uid>/", erasures.receipt_page, name="receipt"),
    path("admin/storage/", retention.storage_page, name="storage"),
    path("runs/<str:run_id>/report/label/", labels.lower_deliverable, name="lower-deliverable"),
]
