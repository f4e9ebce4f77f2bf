import openai
import pytest

from runs.models import Run
from runs.money.models import SpentDay
from tests.support.agents import wait_until
from tests.support.serving import serving, token_for


class Door:
    def __init__(self, url, token):
        self.url, self.token = f"{url}/v1", token
        self.client = openai.OpenAI(base_url=self.url, api_key=token, max_retries=0)

    def runs_after(self, requests):
        """An exchange is recorded just after its answer has gone."""
        wait_until(
            lambda: sum(SpentDay.objects.filter(source="gateway").values_list("requests", flat=True)) >= requests
        )
        return list(Run.objects.select_related("workspace").order_by("pk"))


@pytest.fixture
def door(lab, admin):
    with serving() as url:
        door = Door(url, token_for(admin))
        with door.client:
            yield door
