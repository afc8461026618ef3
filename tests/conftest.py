from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("third-party test data is not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def human():
    from diffsurf import DiffSurfPipeline

    return DiffSurfPipeline.from_pretrained("human")


@pytest.fixture(scope="session")
def people(human):
    """Generated people, which stand in for users' meshes and joints."""
    from tests.support import seeded

    return human(48, generator=seeded())


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    from tests import mock_hub

    with mock_hub.serve(monkeypatch, tmp_path_factory.mktemp("hub")) as server:
        yield server
