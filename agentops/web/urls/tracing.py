from django.urls import include, path

from agentops.web.pages import effects, forgetting, origins

_run = [
    path("why/", forgetting.why_page, name="why"),
    path("events/<ordinal:seq>/origins/", origins.origins_page, name="origins"),
    path("events/<ordinal:seq>/effect/", effects.effect_page, name="effect"),
]
urlpatterns = [
    path("effects/", effects.effects_page, name="effects"),
    path("runs/<str:run_id>/", include(_run)),
]
