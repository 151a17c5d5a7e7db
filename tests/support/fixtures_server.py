"""The strict loopback server, and a Gateway that talks to it."""

import pytest

from tests.support.strict_server import StrictServer


@pytest.fixture
def server(monkeypatch):
    # The app gives these up quickly, and a busy machine must not look like a silent server.
    monkeypatch.setattr("muxdesk.providers.catalog.discovery._INSPECTION_SECS", 60)
    with StrictServer() as running:
        yield running
    assert not running.rejections, "A real provider would have rejected these requests"


@pytest.fixture
async def gateway(home, server):
    from muxdesk.providers.gateway import Gateway
    from muxdesk.providers.retries import RetryPolicy

    made = Gateway(home, lambda provider: None)
    made.configure(server.providers(), RetryPolicy(delay_secs=0.001))
    yield made
    await made.close()
