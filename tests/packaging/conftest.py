import shutil

import pytest

from tests.harness.tools import ROOT

_NOT_SOURCE = shutil.ignore_patterns(
    ".git", ".venv", ".tools", ".*_cache", ".hypothesis", "__pycache__", "*.egg-info", "build", "dist"
)


@pytest.fixture
def clone(tmp_path):
    """The working tree as a new user would get it, outside the checkout."""
    return shutil.copytree(ROOT, tmp_path / "clone", ignore=_NOT_SOURCE)
