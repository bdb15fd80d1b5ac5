"""A saved population fit comes back whole, and a bad file says so. All trials are simulated."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray

from pcutils import fit_population, load_population
from pcutils.models import evaluate
from pcutils.models.population.storage import TABLES
from tests.learners import learners

#: Saved by release 0.5.0, from `fit_population(learners(n_people=3), "rl", max_iterations=10)`.
FORMAT_1 = Path(__file__).parent / "format1.nc"


@pytest.fixture(scope="module")
def trials():
    table = learners(n_people=6)
    return table.assign(participant=table["participant"].map("00{}é".format))


@pytest.fixture(scope="module")
def fit(trials):
    return fit_population(
        trials, "rl", {"beta": "~ C(block)"}, missed={"none"}, rewards={np.int64(1): 1}
    )


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_whole(trials, fit, path):
    loaded = load_population(path)
    for name in (*TABLES, "parameters"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fit, name), check_exact=True)
    assert loaded._posterior.identical(fit._posterior)
    assert (loaded.methods, loaded.converged) == (fit.methods, True)
    assert evaluate(trials, "rl", loaded).equals(evaluate(trials, "rl", fit))
    assert [file.name for file in path.parent.iterdir()] == ["fit.nc"]


def test_the_file_has_the_layout_of_arviz(fit, path):
    with xarray.open_datatree(path, engine="h5netcdf") as tree:
        assert tree["posterior"]["population"].dims == ("chain", "draw", "parameter", "term")
        assert tree.attrs["pcutils_format"] == 1


def test_format_1_opens_and_can_be_resumed():
    stored = load_population(FORMAT_1)
    assert stored.n_iterations == 10 and len(stored.participants) == 6
    assert fit_population(learners(n_people=3), "rl", resume=stored).converged


def test_a_newer_file_asks_for_an_upgrade(path):
    with h5py.File(path, "r+") as file:
        file.attrs["pcutils_format"] = 2
    with pytest.raises(ValueError, match="format 2. Upgrade pcutils"):
        load_population(path)


@pytest.mark.parametrize("damage", ["empty", "cut short", "a draw", "a table", "text", "foreign"])
def test_a_damaged_file_says_so(fit, path, damage):
    content = path.read_bytes()
    draw = fit._posterior["spread"].to_numpy()[0, 0, 0].tobytes()
    changed = {
        "empty": b"",
        "cut short": content[:-1000],
        "a draw": content.replace(draw, np.float64(1).tobytes()),
        "a table": content.replace(b'"estimate": [', b'"estimate":[1'),
        "text": b"parameter,estimate\n",
    }
    if damage == "foreign":
        xarray.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf")
    else:
        path.write_bytes(changed[damage])
    with pytest.raises(ValueError, match="fit.nc is damaged"):
        load_population(path)


def test_a_failed_save_leaves_the_earlier_file(fit, path, monkeypatch):
    def interrupted(tree, draft, **settings):
        Path(draft).write_bytes(b"half")
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(xarray.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(path.parent / "absent" / "fit.nc")
