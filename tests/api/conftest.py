import json

import pytest
from django.test import Client

from access.models import Role
from tests.support.serving import token_for


class Api:
    def __init__(self, token):
        self.token = token
        self.client = Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)

    def raw(self, operation, body=None, headers=None, **query):
        method, path = operation.split()
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        return self.client.generic(
            method, f"/api/v1/{path}", data, "application/json", headers=headers, query_params=query
        )

    def __call__(self, operation, body=None, status=None, headers=None, **query):
        response = self.raw(operation, body, headers, **query)
        assert response.status_code == status if status else response.status_code < 300, response.content
        assert response["Content-Type"] == "application/" + "problem+" * (response.status_code >= 400) + "json"
        return json.loads(response.content)

    def all(self, operation, **query):
        items, cursor = [], ""
        while cursor is not None:
            page = self(operation, cursor=cursor, **query)
            items, cursor = items + page["items"], page["next"]
        return items


@pytest.fixture
def api_for(admin):
    return lambda role=Role.OPERATOR, actor=admin, **options: Api(token_for(actor, role, **options))


@pytest.fixture
def api(api_for):
    return api_for(Role.ADMIN)
