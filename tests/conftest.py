import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scenes():
    """The folder of real scenes that are too large, or not ours, to ship."""
    if "RSPCA_SCENES" not in os.environ:
        pytest.skip("RSPCA_SCENES is not set")
    return Path(os.environ["RSPCA_SCENES"])
