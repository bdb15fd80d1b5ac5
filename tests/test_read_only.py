"""The library, where neither its own folder nor the home folder can be written.

Permissions don't bind root, so a plain file stands wherever a cache would make its folder.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tools.browser import serve
from tools.files import ROOT


@pytest.fixture
def run(tmp_path):
    """Run Python code on a copy of the library, in `tmp_path`, and give what it prints."""
    package, home = tmp_path / "installed" / "pcutils", tmp_path / "home"
    shutil.copytree(ROOT / "pcutils", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    home.touch()
    environment = {
        "HOME": str(home),
        "NO_PROXY": "127.0.0.1",
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(package.parent),
    }

    def python(code, **variables):
        check = f"import pcutils; assert pcutils.__path__ == [{str(package)!r}]\n"
        command = [sys.executable, "-c", check + code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return python


def test_an_edit_after_import_does_not_leave_old_code_in_the_cache(run, tmp_path):
    score = """
trials = pandas.DataFrame({"state": 1, "action": [1, 1, 2], "reward": [1, 1, 0]})
values = {"beta": 3, "alpha": 0.5}
print(evaluate(trials, "rl", values, participant=None, block=None)["log_likelihood"].item())
"""
    start = "import pandas; from pcutils.models import evaluate, learners\n"
    edit = """
from pathlib import Path
source = Path(learners.__file__)
source.write_text(source.read_text().replace("beta * q[s, a] + stickiness", "0 * stickiness"))
"""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert float(run(start + edit + score, **cache)) != pytest.approx(3 * np.log(0.5))
    assert float(run(start + score, **cache)) == pytest.approx(3 * np.log(0.5))


def test_a_download_is_kept_until_the_process_ends(run, tmp_path):
    (tmp_path / "data.mat").write_bytes(b"original")
    code = f"""
from pcutils.data import sources
sources.FILES["data.mat"] = ("unused", "{hashlib.sha256(b"original").hexdigest()}")
path = sources.locate("data.mat")
import os; os.remove("data.mat")
print(sources.locate("data.mat").read_text(), path)
"""
    with serve(tmp_path) as address:
        content, path = run(code, PCUTILS_MIRROR=address).strip().split(maxsplit=1)
    assert content == "original"
    assert not Path(path).parent.exists()


def test_the_report_solves_fits_and_draws(run, tmp_path):
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=120)
    reward = (rng.random(120) < 0.8).astype(int)
    action = np.where(reward, state, 1 - state)
    trials = pd.DataFrame({"state": state, "action": action, "reward": reward})
    trials.assign(participant=np.repeat([1, 2], 60)).to_csv(tmp_path / "trials.csv", index=False)
    options = "--state state --action action --reward reward --by participant --fit --out out"
    arguments = ["report", "trials.csv", *options.split()]
    run(f"from pcutils.cli import main; raise SystemExit(main({arguments}))")
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert list(summary["reward"]) == pytest.approx(reward.reshape(2, 60).mean(axis=1), abs=1e-4)
    assert "<img" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
