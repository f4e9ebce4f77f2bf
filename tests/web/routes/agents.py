from tests.web.routes import Routes


def routes(lab, run):
    return Routes(
        shared=["/agents/"],
        reads=["/agents/clerk/", "/agents/clerk/versions/1/", "/agents/clerk/compare/"],
        writes=["/agents/clerk/start/"],
        forms=["/agents/clerk/start/"],
        form={"goal": "Go.", "endpoint": "default"},
    )
