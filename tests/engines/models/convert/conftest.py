import pytest


@pytest.fixture(scope="package")
def cache(tmp_path_factory):
    """One cache for all these tests, so that the kernels are compiled once."""
    return tmp_path_factory.mktemp("cache")
