import pytest

from tests.nights import NightlyJob, write_surveys


@pytest.fixture(scope="session")
def surveys(tmp_path_factory):
    return write_surveys(tmp_path_factory.mktemp("surveys"))


@pytest.fixture
def job(tmp_path, surveys):
    return NightlyJob(tmp_path, surveys)
