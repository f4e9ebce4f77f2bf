from tests.web.routes import Routes


def routes(lab, run):
    at = f"/runs/{run.uid}/"
    return Routes(
        reads=[f"{at}strip/", f"{at}?view=phases&open=1", f"{at}?kind=calls&tool=pay"],
        corrections=[f"{at}events/1/note/"],
        form={"text": "Seen."},
    )
