import pytest


@pytest.fixture(scope="session")
def documents(quartet):
    return quartet.documents
