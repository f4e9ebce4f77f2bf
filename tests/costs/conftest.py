from tests.gateway.conftest import door
from tests.web.conftest import operator, read

__all__ = ["door", "operator", "read"]
