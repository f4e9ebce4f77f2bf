from django.urls import path

from agentops.web.pages import accounts, joining, members, sso, tokens

urlpatterns = [
    path("join/<str:token>/", joining.join, name="join"),
    path("sso/", sso.start, name="sso"),
    path("sso/callback/", sso.callback, name="sso-callback"),
    path("workspace/", accounts.switch_workspace, name="switch-workspace"),
    path("tokens/", tokens.tokens_page, {"for_admin": False}, name="own-tokens"),
    path("admin/tokens/", tokens.tokens_page, {"for_admin": True}, name="tokens"),
    path("admin/", members.admin_home, name="admin"),
    path("admin/members/", members.members_page, name="members"),
]
