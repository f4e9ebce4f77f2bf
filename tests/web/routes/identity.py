from tests.web.routes import Routes


def routes(lab, run):
    admins = ["/admin/members/", "/admin/tokens/"]
    return Routes(
        public=["/join/unknown/", "/sso/", "/sso/callback/"],
        corrections=["/workspace/"],
        shared=["/tokens/"],
        admin_pages=admins,
        admin_shared_writes=admins,
        form={"do": "invite", "note": "Ada", "name": "ci", "role": "reviewer", "scopes": "read", "days": "1"}
        | {"workspace": lab.actor.workspace.slug},
    )
