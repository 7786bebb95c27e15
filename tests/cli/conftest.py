import pytest

from support.story import Story


@pytest.fixture
def story(tmp_path):
    return Story(path=tmp_path / "story.dat")
