from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Return a reader of published data sets that the project may not redistribute."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the published data sets (../shared/data) are not here")
    import pandas as pd

    return lambda name: pd.read_csv(SHARED_DATA / f"{name}.csv")
