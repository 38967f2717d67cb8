import os

import numpy as np
import pytest
from hypothesis import settings
from loopback import serving

os.environ["TEXLIB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def textures():
    import texlib

    return texlib.datasets.builtin_textures()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server that holds the only data set there is, "toy"."""
    with serving(tmp_path, monkeypatch) as site:
        yield site
