"""Trial-by-trial measures of leaning on frequent actions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from pcutils.stats import t_table
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import Codes, Floats, Mask
from pcutils.trials.reader import Columns, as_trials
from pcutils.units import nats_per

#: The most trials x actions that `frequency_bias` takes.
MAX_OPTIONS = 10_000_000
_FEWEST_CHOICES = 20
_FEWEST_CLUSTERS = 5


def policy_cost(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    by: Columns = None,
    missed: Any = None,
    *,
    unit: str = "bits",
    **reading: Any,
) -> pd.Series:
    """Give each trial's policy cost, log π(a|s) / P(a), from the frequencies in its group.

    The cost is high for an action that is rare overall but usual in its state. Its mean over a
    group is the plug-in estimate of complexity, and so is biased upwards in a short block.

    Parameters
    ----------
    trials, state, action, by, missed, **reading
        As in `check_trials`.
    unit : {"bits", "nats"}

    Returns
    -------
    pandas.Series
        In `unit`, with the index of `trials`. It is NaN on a miss and on a row that is no trial.

    Examples
    --------
    >>> trials = pd.DataFrame({"state": list("xxxy"), "action": list("fffj")})
    >>> policy_cost(trials).round(2).tolist()
    [0.42, 0.42, 0.42, 2.0]
    """
    used = as_trials(
        trials, state=state, action=action, by=by, missed=missed, **{"reward": None} | reading
    )
    tally(used)  # refuses continuous labels
    codes = pd.DataFrame({"g": used.group, "s": used.state.codes, "a": used.action.codes})

    def count(keys: str) -> Floats:
        return codes.groupby(list(keys))["g"].transform("size").to_numpy(float)

    cost = np.full(len(used.table), np.nan)
    cost[used.rows] = np.log(count("gsa") / count("gs") * count("g") / count("ga"))
    return pd.Series(cost / nats_per(unit), used.table.index, name="cost")


def frequency_bias(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Test for a bias towards frequent actions, apart from repeating the last one.

    Each choice is compared only with the actions that would have paid the same in that state, so
    knowing the rewards, however well, cannot pass for a bias. Usually these are the errors. A
    conditional logistic regression predicts which of them was taken, from the group's earlier
    trials:

    - ``frequency``: the log of the action's share of the choices in *other* states;
    - ``repetition``: whether it was the last action taken;
    - ``value``: its mean reward so far in this state, from 0 (the worst reward) to 1 (the best);
    - ``habit``: the log of its share of the choices in *this* state.

    Compression predicts a positive weight on ``frequency``. Softmax with a sticky key predicts
    one on ``repetition``, and none on ``frequency``. The other two terms are controls.

    Parameters
    ----------
    trials, state, action, reward, by, missed, **reading
        As in `check_trials`. `q` is needed unless each action is simply right or wrong in each
        state. With five participants or more, standard errors are clustered on them, and the test
        is about the population. With fewer, it is only about these people.

    Returns
    -------
    pandas.DataFrame
        One row per term: ``estimate`` and ``se`` in log odds per unit of the term, ``df``, the
        two-sided ``p``, and the 95% interval from ``low`` to ``high``. ``attrs["n_choices"]`` is
        the number of choices that had an equally paid alternative.
    """
    trials = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    )
    trials.require_order()
    taken, tied = _options(trials)
    rows = tied.sum(axis=1) > 1
    if rows.sum() < _FEWEST_CHOICES:
        raise ValueError(
            f"Only {rows.sum()} choices had an alternative that pays the same, such as a second "
            f"wrong action. The test needs {_FEWEST_CHOICES}: without such ties, a bias cannot be "
            "told from knowing the rewards."
        )
    offered, lead = tied[rows], np.nonzero(taken[rows])
    terms = {name: x[rows] for name, x in _terms(trials, taken).items()}
    terms = {name: (x - x[lead][:, None]) * offered for name, x in terms.items()}
    terms = {name: x for name, x in terms.items() if np.abs(x).max() > 1e-9}
    if "frequency" not in terms:
        raise ValueError("The test needs groups with at least two states.")
    x = np.stack(list(terms.values()), axis=-1)

    def parts(weights: Floats) -> tuple[float, Floats, Floats]:
        """Give minus the log-likelihood, each option's probability, and each trial's gradient."""
        log_p = special.log_softmax(np.where(offered, x @ weights, -np.inf), axis=1)
        p = np.exp(log_p)
        return -log_p[lead].sum(), p, np.einsum("na,nak->nk", p, x)

    # A very weak prior (SD 10) keeps a weight finite when its term predicts perfectly.
    def loss(weights: Floats) -> tuple[float, Floats]:
        value, _, gradients = parts(weights)
        return float(value + weights @ weights / 200), gradients.sum(axis=0) + weights / 100

    def curvature(weights: Floats) -> Floats:
        _, p, gradients = parts(weights)
        flat = x.reshape(-1, len(terms))
        return (flat.T * p.ravel()) @ flat - gradients.T @ gradients + np.eye(len(terms)) / 100

    found = optimize.minimize(
        loss, np.zeros(len(terms)), jac=True, hess=curvature, method="trust-exact"
    )
    covariance, df = np.linalg.inv(curvature(found.x)), np.inf
    scores = pd.DataFrame(parts(found.x)[2]).groupby(trials.person[trials.group[rows]]).sum()
    if (n := len(scores)) >= _FEWEST_CLUSTERS:
        covariance, df = covariance @ (n * scores.cov().to_numpy()) @ covariance, n - 1
    se = np.sqrt(np.diag(covariance))
    result = t_table(found.x, se, df, pd.Index(list(terms), name="term")).drop(columns="t")
    result.attrs["n_choices"] = int(rows.sum())
    return result


def _options(trials: Trials) -> tuple[Mask, Mask]:
    """Say, of the actions that a trial's group ever took, which it took and which pay the same."""
    assert trials.reward is not None
    batches = tally(trials)
    n, width = len(trials.group), max(batch.actions.shape[1] for batch in batches)
    if n * width > MAX_OPTIONS:
        raise ValueError(f"{n:,} trials x {width} actions is over the limit of {MAX_OPTIONS:,}.")
    worst, best = np.nanmin(trials.reward), np.nanmax(trials.reward)
    taken, pays = np.zeros((n, width), bool), np.full((n, width), np.nan)
    members = pd.Series(trials.group).groupby(trials.group).indices
    for batch in batches:
        for g, states, actions, q in zip(
            batch.groups, batch.states, batch.actions, batch.rewards, strict=True
        ):
            if trials.q:
                q = trials.q(g, states)[:, actions]
            elif ((q > worst) & (q < best) & ~np.isclose(q, worst) & ~np.isclose(q, best)).any():
                raise ValueError(
                    "Actions here are not simply right or wrong, so the test needs the reward "
                    "table to know which pay the same. Give it with --q (q= in Python), if two "
                    "actions ever do."
                )
            else:  # compare the errors, counting as one any action not seen to be right
                q = np.where(np.isclose(q, best), np.nan, worst)
            rows = members[g]
            taken[rows, : len(actions)] = actions == trials.action.codes[rows, None]
            pays[rows, : len(actions)] = q[np.searchsorted(states, trials.state.codes[rows])]
    return taken, np.abs(pays - pays[taken][:, None]) <= 1e-9 * (best - worst)


def _terms(trials: Trials, taken: Mask) -> dict[str, Floats]:
    """Give each term of the regression, for every trial and option."""
    assert trials.reward is not None
    group, state = trials.group, trials.state.codes

    def earlier(values: Any, *keys: Codes) -> Floats:
        return pd.DataFrame(values, dtype=float).groupby(list(keys)).cumsum().to_numpy() - values

    worst, best = np.nanmin(trials.reward), np.nanmax(trials.reward)
    paid = taken * np.nan_to_num((trials.reward - worst) / (best - worst or 1))[:, None]
    told = taken & ~np.isnan(trials.reward)[:, None]
    here = earlier(taken, group, state)
    return {  # The log of a share and of a count differ by the same amount for every option.
        "frequency": np.log(earlier(taken, group) - here + 1),
        "repetition": pd.DataFrame(taken).groupby(group).shift(fill_value=False).to_numpy(float),
        "value": (earlier(paid, group, state) + 0.5) / (earlier(told, group, state) + 1),
        "habit": np.log(here + 1),
    }
