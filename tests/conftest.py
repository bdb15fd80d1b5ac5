"""Where the tests find data. They never download it."""

import os
from pathlib import Path

import pooch
import pytest

from pcutils.data import sources
from tests import cohort

# One thread a process: the tests themselves run in parallel.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

CACHE = Path(pooch.os_cache("pcutils"))
if sources.local_folder():
    os.environ["PCUTILS_DATA"] = str(sources.local_folder())
elif all((CACHE / name).exists() for name in sources.FILES):
    os.environ["PCUTILS_DATA"] = str(CACHE)
REAL = None if sources.is_simulated() else sources.local_folder()


def pytest_report_header():
    return (
        "data: the authors'" if REAL else "data: a simulated cohort (the real data are not at hand)"
    )


@pytest.fixture(scope="session")
def cohort_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    cohort.write(folder)
    return folder


@pytest.fixture
def simulated_data(cohort_folder, monkeypatch):
    monkeypatch.setenv("PCUTILS_DATA", str(cohort_folder))


@pytest.fixture(scope="session")
def real_data():
    if REAL is None:
        pytest.skip("needs the authors' data: run `make book` first, or set PCUTILS_DATA")


@pytest.fixture(scope="session")
def shared():
    """The folder of independent recomputations and lab files, which is no part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder `shared` beside the checkout")
    return folder


@pytest.fixture
def any_data(request):
    if REAL is None:
        request.getfixturevalue("simulated_data")
