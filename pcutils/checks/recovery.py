"""Simulate a design with known models and parameters, and see whether fitting finds them again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from matplotlib.figure import Figure
from scipy.special import expit, logit
from tqdm import tqdm

from pcutils.checks import figures
from pcutils.checks.replay import Replay, own_fits, parameter_tables, read
from pcutils.models.fitting.individuals import fit_session, workers
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import check_values, rows_of, values_for
from pcutils.models.resolving import resolve_all
from pcutils.models.simulation import simulate
from pcutils.models.splits import split_as_fitted
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.names import fold
from pcutils.trials.reader import as_trials


@dataclass(frozen=True, repr=False)
class Recovery:
    """The result of `recover`.

    Attributes
    ----------
    table : DataFrame
        A row for each ``model`` and ``parameter``: the ``correlation`` (Pearson's) and
        ``rank_correlation`` of true and recovered values; the mean ``bias`` and the ``rmse``, in
        the parameter's units; and the share of estimates that are ``at_bound``.
    parameters : DataFrame
        The ``true`` and ``recovered`` value for each simulated participant.
    confusion : DataFrame
        For each ``simulated`` model, the share of participants whom each model fits best by BIC.
    fits : DataFrame
        Every fit, with the model that was ``simulated`` and the ``repeat``.
    """

    table: pd.DataFrame
    parameters: pd.DataFrame
    confusion: pd.DataFrame
    fits: pd.DataFrame

    @cached_property
    def figure(self) -> Figure:
        """Recovered against true values, and the confusion matrix of two models or more."""
        return figures.recovery(self.table, self.parameters, self.confusion)

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n\n{self.confusion.round(2)}"


def recover(
    design: Any,
    models: str | Model | Sequence[str | Model],
    parameters: Any = None,
    *,
    n_repeats: int = 1,
    reward_range: RewardRange = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Recovery:
    """Simulate each model on a design, and fit every model to each simulated participant.

    Parameters
    ----------
    design : DataFrame, array or list of arrays
        Your trials, whose rewards are found as in `check_fit`. Or a task or schedule, as in
        `simulate`.
    models : str, Model or a list of them
    parameters : DataFrame, population fit, a list of them, or dict, optional
        The true values. By default they are your participants' own fits or, for a task, a spread
        around typical values. A dict gives some by name, as a number or a range ``(low, high)``,
        and spreads the rest.
    n_repeats : int
        The number of times that each participant is simulated.
    reward_range, effort, seed, n_jobs, progress
        As in `fit`.
    **reading
        For trials, the keywords of `fit`. For a task, those of `simulate`; ``n_participants`` is
        40, or one for each row of a table of parameters.

    Returns
    -------
    Recovery
        With ``.table``, ``.parameters``, ``.confusion``, ``.fits`` and ``.figure``.

    Examples
    --------
    >>> import pcutils
    >>> result = pcutils.recover([[[0.8, 0.2], [0.2, 0.8]]] * 6, "rl", {"beta": (1, 8)})
    >>> result.table.set_index("parameter").loc["beta", "rank_correlation"].item() > 0.8
    True
    """
    check_count(n_repeats, "n_repeats")
    named = {*reading, *map(fold, design)} if isinstance(design, pd.DataFrame) else set()
    planned = not isinstance(design, Trials) and "action" not in named
    if planned and "state" in named and "q1" not in named:
        raise ValueError(
            "For trials, name the column of actions with action=. A schedule needs the columns "
            "q1, q2 and so on."
        )
    scale = {"reward_range": reward_range}
    checked = None if planned else read(design, parameters, reading | scale)
    chosen = resolve_all(models, checked.rt is not None if checked else bool(reading.get("rt")))
    if parameters is None and checked:
        settings = {"effort": effort, "seed": seed, "n_jobs": n_jobs, "progress": progress}
        parameters = own_fits(checked, chosen, **settings)
    ranges = parameters or {} if parameters is None or isinstance(parameters, Mapping) else None
    tables = {}
    if ranges is None:
        tables = {m.name: parameter_tables(parameters, m, n_repeats, seed) for m in chosen}
        chosen = [split_as_fitted(model, tables[model.name][0]) for model in chosen]
    if checked is None:
        people = list(rows_of(chosen[0], tables[chosen[0].name][0])) if tables else None
        checked = as_trials(
            _planned(design, people, seed, reading), reward_range=reward_range or (0, 1)
        )

    def simulated() -> Iterator[tuple[Likelihood, np.ndarray, int, Any]]:
        for number, model in enumerate(chosen):
            own, rng = tables.get(model.name), np.random.default_rng([seed, number])
            saved = own[0] if own and not planned else None
            replay = Replay(checked, [model, *chosen], saved)
            likelihoods = [Likelihood(model, session, "floats") for session in replay.sessions]
            for repeat in range(n_repeats):
                if own:
                    values = values_for(model, own[repeat % len(own)])
                    check_values(model, values(replay.sessions[0].participant))
                    xs = [each.vector(values(each.session.participant)) for each in likelihoods]
                else:
                    xs = [_spread(each, ranges or {}, rng) for each in likelihoods]
                runs = zip(likelihoods, xs, replay.run(likelihoods, xs, rng), strict=True)
                for likelihood, x, (action, _, reward, time) in runs:
                    session = replace(likelihood.session, action=action, reward=reward, rt=time)
                    yield likelihood, x, repeat + 1, session

    cases = list(simulated())
    known = {name for case in cases for name in (*case[0].names, *case[0].parents)}
    if not known and len(chosen) == 1:
        raise ValueError(f"{chosen[0].name} has no free parameter, so there is nothing to recover.")
    if unknown := [name for name in ranges or {} if name not in known]:
        raise ValueError(
            f"No model has a free parameter {unknown[0]!r}. They have {sorted(known)}."
        )
    jobs = (delayed(fit_session)(case[-1], chosen, effort, seed) for case in cases)
    results = workers(n_jobs, len(checked.rows) * len(chosen) ** 2 * n_repeats * effort)(jobs)
    bar = tqdm(results, "Recovering", len(cases), leave=False, disable=None if progress else True)
    fits, pairs = [], []
    for rows, (likelihood, x, repeat, session) in zip(bar, cases, strict=True):
        model = likelihood.model
        fits += [{"simulated": model.name, "repeat": repeat} | row for row in rows]
        row = rows[chosen.index(model)]
        for name, parent, true in zip(likelihood.names, likelihood.parents, x, strict=True):
            label = parent if model.parameters[parent].by == "block" else name
            bound = f" {name} " in f" {row['at_bound']} "
            pairs.append((model.name, session.participant, repeat, label, true, row[name], bound))
    columns = ["model", "participant", "repeat", "parameter", "true", "recovered", "at_bound"]
    return _summarise(pd.DataFrame(pairs, columns=columns), pd.DataFrame(fits))


def _planned(task: Any, people: list[Any] | None, seed: int, settings: dict[str, Any]) -> Trials:
    """Give the trials of someone who chooses at random, for their states and their rewards."""
    settings = {"n_participants": 40} | settings
    guesser = resolve_all("rl", True)[0].but(alpha=0.0)
    rows = None if people is None else pd.DataFrame({"participant": people})
    table = simulate(guesser, task, rows, seed=seed, **settings)
    reading = {"feedback": settings.get("feedback"), "rt": "rt" if settings.get("rt") else None}
    return read(table, None, reading | {"similar": "different", "no_state": ()})


def _spread(
    likelihood: Likelihood, ranges: Mapping[str, Any], rng: np.random.Generator
) -> np.ndarray:
    """Draw parameters around their typical values, on the search's scale, or from given ranges."""
    middle = logit(likelihood.to_unit(likelihood.typical()).clip(0.05, 0.95))
    x = likelihood.from_unit(expit(rng.normal(middle, 0.7))[None])[0]
    for i, (name, parent) in enumerate(zip(likelihood.names, likelihood.parents, strict=True)):
        if (given := ranges.get(name, ranges.get(parent))) is not None:
            if np.shape(given) not in ((), (2,)):
                raise ValueError(f"Give {name} as a number or as (low, high), not {given!r}.")
            for end in (ends := np.broadcast_to(given, 2)):
                likelihood.vector({name: end}, complete=False)  # It must be within the bounds.
            x[i] = rng.uniform(*sorted(ends))
    return x


def _summarise(pairs: pd.DataFrame, fits: pd.DataFrame) -> Recovery:
    rows = []
    for key, own in pairs.groupby(["model", "parameter"], sort=False):
        both, error = own[["true", "recovered"]], own["recovered"] - own["true"]
        related = [both.round(6).corr(kind).iloc[0, 1] for kind in ("pearson", "spearman")]
        rows.append(
            (*key, *related, error.mean(), (error**2).mean() ** 0.5, own["at_bound"].mean())
        )
    columns = ["model", "parameter", "correlation", "rank_correlation", "bias", "rmse", "at_bound"]
    names = fits["model"].unique()
    bic = fits["bic"].to_numpy().reshape(-1, len(names))
    best = bic <= bic.min(axis=1, keepdims=True) + 1e-6  # A tie is shared.
    shares = pd.DataFrame(best / best.sum(axis=1, keepdims=True), columns=names)
    confusion = shares.groupby(fits["simulated"].to_numpy()[:: len(names)], sort=False).mean()
    confusion = confusion.rename_axis(index="simulated", columns="best")
    return Recovery(pd.DataFrame(rows, columns=columns), pairs, confusion, fits)
