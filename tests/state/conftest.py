import pytest
from small_state import SmallState


@pytest.fixture
def library(tmp_path):
    library = SmallState(tmp_path / "s.db")
    yield library
    library.pipeline.close()
