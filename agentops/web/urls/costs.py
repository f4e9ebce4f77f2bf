from django.urls import path

from agentops.web.pages import costs, replay, signals

urlpatterns = [
    path("costs/", costs.costs_page, name="costs"),
    path("runs/<str:run_id>/cost/", costs.run_cost_page, name="run-cost"),
    path("signals/", signals.signals_page, name="signals"),
    path("signals/<slug:name>/", signals.signal_page, name="signal"),
    path("replay/", replay.replay_page, name="replay"),
]
