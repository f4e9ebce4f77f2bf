from django.urls import path

from agentops.web.pages import prices

urlpatterns = [
    path("admin/prices/", prices.prices_page, name="prices"),
]
