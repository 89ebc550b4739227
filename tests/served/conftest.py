import pytest

from tests.served.servers import AEGRA, AGENT_SERVER
from tests.served.world import ServedWorld, serving


def pytest_generate_tests(metafunc):
    """A test runs on each server, or on the one that its mark `on_server` names. One worker starts each server."""
    if "server" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("on_server")
        kinds = mark.args if mark else (AGENT_SERVER, AEGRA)
        cases = [pytest.param(kind, marks=[pytest.mark.slow, pytest.mark.xdist_group(kind)]) for kind in kinds]
        metafunc.parametrize("server", cases, indirect=True)


@pytest.fixture(scope="session")
def started(admin_dsn, tmp_path_factory, request):
    servers = {}

    def start(kind):
        if kind not in servers:
            manager = serving(kind, admin_dsn, tmp_path_factory.mktemp(kind))
            servers[kind] = manager.__enter__()
            request.addfinalizer(lambda: manager.__exit__(None, None, None))
        return servers[kind]

    return start


@pytest.fixture
def server(request, started):
    return started(request.param)


@pytest.fixture
def world(server, tmp_path):
    with ServedWorld(server, tmp_path) as made:
        yield made
