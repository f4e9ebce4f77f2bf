"""The health of the install."""

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.readiness import readiness
from runs.monitoring.health import Health, health_of


@endpoint("GET health/", Role.ADMIN)
def get_health(actor: Actor) -> Health:
    """Services, workers and schedulers, and this workspace's queue, stalled runs, provider errors and upkeep.

    The status is 200 also when something is wrong: read `ok` and `problems`.
    """
    return health_of(actor, readiness)
