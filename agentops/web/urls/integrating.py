from django.urls import path

from agentops.web.pages import gateway, notifying

urlpatterns = [
    path("admin/webhooks/", notifying.webhooks_page, name="webhooks"),
    path("admin/webhooks/<str:uid>/", notifying.webhook_page, name="webhook"),
    path("admin/gateway/", gateway.gateway_page, name="gateway"),
    path("email/", notifying.email_page, name="email"),
]
