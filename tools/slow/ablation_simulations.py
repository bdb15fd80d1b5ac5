"""Simulate the published tasks and the search's winner afresh, and refit, to measure power."""

import zlib
from collections.abc import Iterator

import pandas as pd

from pcutils import fit, recover, simulate
from pcutils.data import results

from .. import checkpoint
from ..files import save
from ._fits import distinct_people
from .ablation import models
from .ablation_search import PAIR, fitted, lay_out

#: People who are neither of the pair. Their own model is fitted too.
OTHERS = ("no_marginal", "entropy_sticky", "rl_habit")
LAI = {model.name: model for model in models("lai2024")}


def contest(design: pd.DataFrame, parameters: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Simulate each person once from each model in `parameters`, and give each refit's BIC."""
    true = parameters["model"].iloc[0]
    pair = [LAI[name] for name in PAIR]
    if true in PAIR:
        fits = recover(design, pair, parameters, seed=seed, n_jobs=1, progress=False).fits
    else:
        trials = simulate(LAI[true], design, parameters, seed=seed)
        fits = fit(trials, [*pair, LAI[true]], n_jobs=1, progress=False)
        fits["simulated"] = true
    fits = fits.assign(bic=fits["bic"].where(fits["converged"]))
    return fits.pivot(index=["simulated", "participant"], columns="model", values="bic")


def run(name: str, design: pd.DataFrame) -> pd.DataFrame:
    """Hold every contest on one design. No seed here is one that the search used."""
    sources = [("individual", fitted(PAIR)), ("population", results.load("ablation_draws.csv"))]
    sources += [("individual", fitted([model])) for model in OTHERS]
    pieces = []
    keys = []
    for number, (source, parameters) in enumerate(sources):
        seed = zlib.crc32(f"{name} {number}".encode())
        pieces.append((design, parameters, seed))
        keys.append((name, source))
    tables = checkpoint.run(f"ablation-simulations-{name}", contest, pieces)
    return pd.concat(tables, keys=keys, names=["design", "parameters"]).reset_index()


def designs() -> Iterator[tuple[str, pd.DataFrame]]:
    """Give the schedules of the published tasks and of the winner."""
    answered = distinct_people().query("not missed")
    yield "published", answered[["participant", "block", "trial", "state", "q1", "q2", "q3"]]
    search = results.load("ablation_search.csv")
    last_round = search[search["round"] == search["round"].max()]
    winner = last_round.iloc[0]  # Each round is stored with its best task first.
    yield "winner", lay_out(winner, list(answered["participant"].unique()), seed=0)


def main() -> None:
    """Write ``ablation_simulations.csv``."""
    tables = [run(name, design) for name, design in designs()]
    save("ablation_simulations.csv", pd.concat(tables), "%.2f")
