from django.urls import path

from agentops.web.pages import budgets, prices, steering

urlpatterns = [
    path("admin/prices/", prices.prices_page, name="prices"),
    path("admin/budgets/", budgets.budgets_page, name="budgets"),
    path("runs/<str:run_id>/off-peak/", steering.set_off_peak, name="off-peak"),
]
