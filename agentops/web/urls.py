from django.urls import path

from agentops.web.pages import accounts, health, run

urlpatterns = [
    path("", run.run_page, name="home"),
    path("healthz", health.health, name="health"),
    path("sign-in/", accounts.SignIn.as_view(), name="sign-in"),
    path("sign-in/<str:token>/", accounts.sign_in_by_link, name="sign-in-link"),
    path("import/", run.run_page, name="upload"),
    path("runs/<str:run_id>/", run.run_page, name="run"),
]
