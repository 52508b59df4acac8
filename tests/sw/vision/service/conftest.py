import pytest

from support.serving import network_camera


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def camera():
    with network_camera() as started:
        yield started
