import functools
import shutil

import pytest

pytest.register_assert_rewrite("roots")

from roots import Root  # noqa: E402


@pytest.fixture(scope="session")
def stock_root(tmp_path_factory):
    """stock_root(suite) gives a root that tests copy, and do not change."""
    folder = tmp_path_factory.mktemp("roots")
    yield functools.cache(lambda suite: Root.make(suite, folder / suite))
    shutil.rmtree(folder)


@pytest.fixture
def copy_root(stock_root, tmp_path):
    yield lambda suite: stock_root(suite).copy(tmp_path / "root")
    shutil.rmtree(tmp_path / "root", ignore_errors=True)
