import tempfile
from pathlib import Path

import pytest
from saboteur import Saboteur
from watched import PRODUCT


@pytest.fixture
def saboteur():
    with tempfile.TemporaryDirectory() as folder:
        yield Saboteur(Path(folder))


@pytest.fixture
def start_sabotaged(start, saboteur):
    return lambda *flags, **options: start(PRODUCT, "-t", "1", *flags, env=saboteur.env, **options)
