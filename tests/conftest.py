import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--require-data", action="store_true", help="fail tests on outside data that are skipped"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and item.config.option.require_data:
        reason = report.longrepr[2]
        if "shared" in item.fixturenames or "MCDA_TEST_DATA" in reason:
            report.outcome, report.longrepr = "failed", f"--require-data is given. {reason}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data; tests that need it are skipped without it."""
    folder = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "lidar").is_dir():
        pytest.skip(f"no outside test data in {folder}; set MCDA_TEST_DATA")
    return folder
