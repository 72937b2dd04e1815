import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data; tests that need it are skipped without it."""
    folder = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "lidar").is_dir():
        pytest.skip(f"no outside test data in {folder}; set MCDA_TEST_DATA")
    return folder
