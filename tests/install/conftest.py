"""What a student starts with. These tests need a package index, so they run only when asked."""

import os

import pytest

from tests.website.conftest import chromium  # noqa: F401  It is a fixture.
from tools import downloads, notebook

#: Settings that would let a new environment see this one, or behave as the book's own build does.
NOT_INHERITED = ("PYTHON", "VIRTUAL_ENV", "CONDA_", "JUPYTER", "PCUTILS_OWN_RUN", "PCUTILS_QUIET")


@pytest.fixture(scope="package", autouse=True)
def package_index():
    if not os.environ.get("PCUTILS_TEST_INSTALL"):
        pytest.skip("installs from a package index: set PCUTILS_TEST_INSTALL=1")


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """The environment variables of someone who has never used Jupyter or the library."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    settings = tmp_path_factory.mktemp("settings")
    return kept | {
        "IPYTHONDIR": str(settings / "ipython"),
        "JUPYTER_CONFIG_DIR": str(settings),
        "JUPYTER_DATA_DIR": str(settings / "data"),
        # Most of the time of an installation would go on compiling modules that are never used.
        "PIP_COMPILE": "false",
    }


@pytest.fixture
def download():
    """Save a chapter in a folder, as the link under its title does, and give its path."""

    def save(name, folder):
        path = folder / f"{name}.ipynb"
        path.write_bytes(notebook.to_bytes(downloads.generate(name)))
        return path

    return save
