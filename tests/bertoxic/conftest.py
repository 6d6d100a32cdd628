from functools import cache

import pytest

from tests.encoders import make_encoder


@pytest.fixture(scope="session")
def encoder_of(tmp_path_factory):
    """The folder of a tiny encoder of the given family."""
    return cache(lambda family: str(make_encoder(family, tmp_path_factory.mktemp(family))))
