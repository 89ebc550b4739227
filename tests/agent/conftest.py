import pytest

from tests import agents
from tests.world import policy, reject


@pytest.fixture
def asked(world):
    """A thread, and the id of its one question."""
    world.use(agents.single, guarded=True)
    world.configure(policy(reject()), graph="single")
    return (thread := world.pause()), world.ids(thread)["a"]
