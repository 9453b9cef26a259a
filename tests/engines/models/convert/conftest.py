import pytest

from tests.support import spare_cache


@pytest.fixture(scope="package")
def cache(tmp_path_factory):
    return spare_cache(tmp_path_factory.mktemp("cache"))
