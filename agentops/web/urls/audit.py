from django.urls import path

from agentops.web.pages import audit

urlpatterns = [
    path("admin/audit/", audit.audit_page, name="audit"),
    path("admin/audit/export/", audit.export, name="audit-export"),
    path("admin/audit/seal/", audit.seal, name="seal"),
    path("runs/<str:run_id>/bundle/", audit.bundle, name="bundle"),
]
