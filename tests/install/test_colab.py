"""Among Google Colab's packages, the library installs without changing any, and works.

``PCUTILS_COLAB_PINS`` names a file of Colab's versions, as ``pip freeze`` writes them.
``PCUTILS_COLAB_PYTHON`` names the Python that they are for, if that is not this one.
``PCUTILS_COLAB_ALL=1`` also runs every chapter there, which takes several minutes.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from packaging.utils import canonicalize_name

from pcutils import summarize
from pcutils.data.sources import is_simulated
from tests.install.outputs import assert_every_cell_ran, assert_its_words_hold
from tests.learners import learners
from tests.tools.test_notebooks import assert_same_but_for_rounding, committed, each_chapter, prose
from tools import notebook
from tools.files import NOTEBOOKS, ROOT

pytestmark = pytest.mark.xdist_group("colab")

PYTHON = os.environ.get("PCUTILS_COLAB_PYTHON", sys.executable)
#: The library doesn't require these, but it or pandas uses them where they are, as in Colab.
USED_IF_THERE = ["arviz", "pyarrow"]
#: Colab has a chardet that its requests accepts, though a short list of pins may not say which.
COLABS_CHARDET = "requests[use-chardet-on-py3]"
#: From Colab's /etc/ipython. These modules are not here, so a kernel that obeys it can't start.
COLABS_SETTINGS = """
c.IPKernelApp.kernel_class = "google.colab._kernel.Kernel"
c.InteractiveShellApp.extensions = ["google.colab"]
c.InteractiveShellApp.reraise_ipython_extension_failures = True
"""


class Environment:
    """A new virtual environment, and an empty folder to work in."""

    def __init__(self, folder, variables):
        self.prefix = folder / "environment"
        self.folder = folder / "content"
        self.variables = variables
        subprocess.run([PYTHON, "-m", "venv", self.prefix], env=variables, check=True)
        self.folder.mkdir()

    def run(self, program, *arguments, **more_variables):
        done = subprocess.run(
            [self.prefix / "bin" / program, *arguments],
            cwd=self.folder,
            env=self.variables | more_variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def packages(self):
        return read_pins(self.run("pip", "freeze").stdout)


def read_pins(text):
    """Give each ``name==version`` by its name. Those installed from an address have no version."""
    pins = {}
    for line in text.splitlines():
        if "==" in line and not line.startswith("#"):
            name, _ = line.split("==")
            pins[canonicalize_name(name)] = line
    return pins


def needed(pins, environment):
    """Of Colab's hundreds of pins, give those of the packages that the library would use."""
    constraints = environment.prefix / "constraints.txt"
    constraints.write_text("\n".join(pins.values()))
    plan = environment.prefix / "plan.json"
    options = ["--dry-run", "--report", plan, "--constraint", constraints]
    environment.run("pip", "install", *options, ROOT, *USED_IF_THERE)
    packages = json.loads(plan.read_bytes())["install"]
    names = [canonicalize_name(package["metadata"]["name"]) for package in packages]
    return [pins[name] for name in names if name in pins]


@pytest.fixture(scope="module")
def pins():
    path = os.environ.get("PCUTILS_COLAB_PINS")
    if not path:
        pytest.skip("needs Colab's versions: set PCUTILS_COLAB_PINS to a file of them")
    return read_pins(Path(path).read_text("utf-8"))


@pytest.fixture(scope="module")
def colab(pins, variables, tmp_path_factory):
    """Colab's packages, and then the library, which pip installs knowing nothing of the pins."""
    environment = Environment(tmp_path_factory.mktemp("colab"), variables)
    environment.run("pip", "install", *needed(pins, environment), COLABS_CHARDET)
    environment.as_it_came = environment.packages()
    environment.run("pip", "install", ROOT)
    return environment


@pytest.fixture
def colabs_settings(colab):
    """IPython reads an environment's ``etc/ipython`` just as it does the machine's."""
    path = colab.prefix / "etc" / "ipython" / "ipython_config.py"
    path.parent.mkdir(parents=True)
    path.write_text(COLABS_SETTINGS)
    yield
    path.unlink()


def test_installing_changes_no_package(colab, pins):
    assert colab.as_it_came["ipykernel"] == pins["ipykernel"]
    changed = colab.as_it_came.items() - colab.packages().items()
    assert changed == set()


def test_the_library_is_not_taken_from_the_checkout(colab):
    where = colab.run("python", "-c", "import pcutils; print(pcutils.__file__)").stdout
    assert Path(where).is_relative_to(colab.prefix)


def test_a_downloaded_chapter_runs(colab, download, any_data):
    chapter = download("individual_differences", colab.folder)
    colab.run("papermill", chapter, chapter, PCUTILS_DATA=os.environ["PCUTILS_DATA"])
    assert_every_cell_ran(chapter)
    if not is_simulated():
        assert_its_words_hold(chapter)


@pytest.mark.skipif(not os.environ.get("PCUTILS_COLAB_ALL"), reason="set PCUTILS_COLAB_ALL=1")
@each_chapter
def test_every_chapter_prints_what_the_book_does(name, real_data, colab):
    """An older package may warn, or quietly give another answer."""
    path = colab.folder / f"{name}.ipynb"
    colab.run("papermill", NOTEBOOKS / path.name, path, PCUTILS_QUIET="1")
    fresh = notebook.read(path)
    notebook.normalise(fresh)
    for text, old in zip(prose(fresh), prose(committed(name)), strict=True):
        assert_same_but_for_rounding(text, old)


def test_the_report_runs(colab, colabs_settings):
    trials = learners()
    trials.to_csv(colab.folder / "trials.csv", index=False)
    options = "--state state --action action --reward reward --by participant block --out results"
    done = colab.run("pcutils", "report", "trials.csv", *options.split())
    assert done.stderr == ""

    results = colab.folder / "results"
    assert (results / "report.html").is_file()
    written = pd.read_csv(results / "summary.csv")
    expected = summarize(trials, "state", "action", "reward", by=["participant", "block"])
    assert list(written["complexity"]) == pytest.approx(list(expected["complexity"]))
