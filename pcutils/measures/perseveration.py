"""Trial-by-trial measures of leaning on frequent actions."""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, signal, stats

from pcutils.stats import t_table
from pcutils.trials.actions import on_offer
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import Codes, Floats, positions
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.restarts import require_learning_runs
from pcutils.units import nats_per

_FEWEST_CHOICES = 20
_PRIOR_VARIANCE = 100  # So weak that it matters only to a term that predicts perfectly.
_MOST_KEYS = 20  # With more actions than this, none has a term of its own.
_TRACES = ((1, 0.0), (2, 0.5), (2, 0.75))  # of earlier actions: (delay, decay per trial)
_RATE = 0.25  # at which an action's value is taken to be learnt
_DOUBT = 0.15  # The controls are approximate: their correction can be off by about this share.
# The regression's columns: frequency, the traces, learnt and initial value, usage, each key.
_USAGE, _KEYS = 6, 7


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
    """Give each trial's policy cost, log π(a|s) / P(a), from the frequencies in its run.

    The cost is high for an action that is rare overall but usual in its state. Its mean over a
    run is the plug-in estimate of complexity, and so is biased upwards in a short block.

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
    ).by_condition
    tally(used)  # refuses continuous labels
    codes = pd.DataFrame({"g": used.run, "s": used.state.codes, "a": used.action.codes})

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
    """Test for a bias towards the actions that a task calls for most, apart from stickiness.

    Each choice is compared only with the actions that would have paid the same in that state, so
    knowing the rewards cannot pass for a bias. Usually these are the errors. A conditional
    logistic regression predicts which of them was taken, from:

    - ``frequency``: the share, from 0 to 1, of the run's trials on which the action is best;
    - ``repetition``: whether it was the last action taken.

    Compression predicts a positive weight on ``frequency``. Softmax predicts none, even with a
    favourite key of each person's own, or a stickiness that fades by a fifth or more on each
    trial. Three things do give the same bias as compression: confusing one state with another; a
    stickiness that lasts for tens of trials; and a favourite key that everyone shares, unless
    the frequent action differs between runs.

    Parameters
    ----------
    trials, state, action, reward, by, missed, **reading
        As in `check_trials`. `q` is needed unless each state has one action that always pays,
        and the others never do.

    Returns
    -------
    pandas.DataFrame
        One row per term: ``estimate`` and ``se`` in log odds per unit of the term, ``df``, the
        two-sided ``p``, and the 95% interval from ``low`` to ``high``. Errors are from a jackknife
        over participants, or over the runs of a single one. That of ``frequency`` also has, in
        quadrature, 15% of its correction for stickiness and learnt values, which is approximate.
        ``attrs["n_choices"]`` counts the choices that had an equally paid alternative.
        ``attrs["notes"]`` says why a row is empty, or that a shared favourite can't be ruled out.
    """
    trials = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    )
    require_learning_runs(trials)
    if trials.reward is None:
        raise ValueError("The test needs a column of rewards, to know which actions pay the same.")
    visits = [batch.counts.sum(axis=2) for batch in tally(trials)]
    chi_square = sum(stats.chisquare(each, axis=1).statistic.sum() for each in visits)
    uneven = chi_square > stats.chi2.isf(0.001, sum(each.size - len(each) for each in visits))
    blocks = [block for block in _blocks(trials, uneven) if len(block.trial)]
    if (n_choices := sum(len(np.unique(block.trial)) for block in blocks)) < _FEWEST_CHOICES:
        raise ValueError(
            f"Only {n_choices} choices had an alternative that pays the same, such as a second "
            f"wrong action. The test needs {_FEWEST_CHOICES}: without such ties, a bias cannot be "
            "told from knowing the rewards."
        )
    unit = np.unique(trials.person[[block.run for block in blocks]], return_inverse=True)[1]
    alone, few = not unit.any(), len(blocks) < 5
    if alone:
        blocks = [part for block in blocks for part in block.stretches(10 if few else 1)]
        unit = np.arange(len(blocks))

    # Keys get weights of their own if these leave frequency some variation, beyond sampling noise.
    squares = np.array([block.x.T @ block.x for block in blocks], float)
    total, keys = squares.sum(axis=0), slice(_KEYS, None)
    shared = total[0, keys] @ np.linalg.pinv(total[keys, keys], rtol=1e-6) @ total[keys, 0]
    apart = len(total) > _KEYS and shared < total[0, 0] * (0.75 if uneven else 0.95)

    # Stickiness is measured given how much each action has been used, which absorbs favourite
    # keys. Usage would absorb the bias too, so the second fit drops it and fixes the stickiness.
    # It counts late trials more, because a frequency has to be learnt.
    column, none = np.arange(len(total)), np.zeros((1, len(total)))
    first, shifts, _ = _fit(blocks, unit, none[0], column, none)
    fixed, habits = (column > 0) & (column < _USAGE), column[(column == 0) | (column >= _KEYS)]
    # Favourites that a fit leaves out flatten its other weights (Zeger, Liang & Albert, 1988).
    variance = _fit(blocks, unit, first * fixed, habits, none)[2]
    flat, free = fixed / np.sqrt(1 + 0.346 * 2 * variance), habits if apart else column[:1]
    second, moves, _ = _fit(blocks, unit, first * flat, free, shifts * flat, learning=30)
    correction = _fit(blocks, unit, none[0], free, none, learning=30)[0][0] - second[0]
    se = np.linalg.norm([moves[:, 0], shifts[:, 1]], axis=1) * np.sqrt(1 - 1 / len(shifts))
    se[0] = np.hypot(se[0], _DOUBT * correction)

    df = np.array([len(np.unique(unit[squares[:, k, k] > 1e-9])) - 1.0 for k in (0, 1)])
    notes = [] if apart else ["A favourite key that everyone shares would show as frequency too."]
    if not any(block.known and np.abs(block.x[:, 0]).max() > 1e-6 for block in blocks):
        df[0], notes = 0, ["No frequency: actions that pay the same are best equally often."]
    elif df[0] < 1 or (alone and (few or not apart)):
        needs = "two participants, or five runs of one in which the frequent action varies"
        df[0], notes = 0, [f"No frequency: to tell it from a favourite key takes {needs}."]
    if df[1] < 1:
        notes.append("No repetition: too few choices were between the last action and another.")
    estimate, se, df = np.where(df >= 1, [[second[0], first[1]], se, df], np.nan)
    result = t_table(estimate, se, df, pd.Index(["frequency", "repetition"], name="term"))
    result.attrs = {"n_choices": n_choices, "notes": notes}
    return result.drop(columns="t")


class _Block(NamedTuple):
    """A run's choices, with a row for each alternative that would have paid the same."""

    run: int
    known: bool  # whether each state's best action is
    x: NDArray[np.float32]  # the alternative's terms, less those of the action taken
    trial: Codes

    def stretches(self, n: int) -> list["_Block"]:
        cut = self.trial * n // (self.trial[-1] + 1)
        return [self._replace(x=self.x[cut == i], trial=self.trial[cut == i]) for i in set(cut)]


def _blocks(trials: Trials, uneven: bool) -> Iterator[_Block]:
    """Yield every run. States count equally towards frequency, unless they are `uneven`."""
    assert trials.reward is not None
    offered, question = on_offer(trials)
    if question and trials.n_actions is None:
        raise ValueError(question)
    worst, best = np.nanmin(trials.reward), np.nanmax(trials.reward)
    scale, n_keys = best - worst or 1, len(trials.action.texts)
    keys = np.arange(n_keys if n_keys <= _MOST_KEYS else 0)[:, None]
    for run, rows in pd.Series(trials.run).groupby(trials.run).indices.items():
        states, state = np.unique(trials.state.codes[rows], return_inverse=True)
        actions = np.array(sorted(offered[run]))
        if trials.n_actions is not None and len(actions) > trials.n_actions[run]:
            actions = np.unique(trials.action.codes[rows])
        action = np.searchsorted(actions, trials.action.codes[rows])
        taken = action[:, None] == np.arange(len(actions))
        reward = (trials.reward[rows, None] - worst) / scale
        past = np.stack([taken & ~np.isnan(reward), taken * np.nan_to_num(reward)])
        totals, visits = np.zeros((2, len(states), len(actions))), np.bincount(state)
        for s, here in enumerate(positions(state, len(states))):
            told, paid = past[:, here]
            totals[:, s], before = (told.sum(axis=0), paid.sum(axis=0)), told.cumsum(axis=0) - told
            in_turn = np.take_along_axis(paid, np.argsort(-told, axis=0, kind="stable"), 0)
            learnt = signal.lfilter([0, _RATE], [1, _RATE - 1], in_turn, axis=0)
            past[:, here] = np.take_along_axis(learnt, before.astype(int), 0), (1 - _RATE) ** before

        # Both have a row for each trial, since a reversal changes which action is best.
        if trials.q:
            q = trials.q.values[trials.q.kind[rows]][:, actions] / scale
            top = 1.0 * (q >= np.fmax.reduce(q, axis=1, keepdims=True) - 1e-9)
        else:
            q, top = (by_state[state] for by_state in _errors(totals[1], totals[0]))
        frequency = np.average(top, axis=0, weights=None if uneven else 1 / visits[state])
        terms = [
            *(signal.lfilter([0] * lag + [1], [1, -d], taken, axis=0) for lag, d in _TRACES),
            *past,  # by now the delta rule's value, and the weight left on its initial value
            np.log1p(taken.cumsum(axis=0) - taken),
        ]
        pays_the_same = np.abs(q - q[taken][:, None]) <= 1e-9
        trial, other = np.nonzero(pays_the_same & ~taken)
        chosen = action[trial]
        x = [frequency[other] - frequency[chosen]]
        x += [term[trial, other] - term[trial, chosen] for term in terms]
        x += list(1.0 * (keys == actions[other]) - (keys == actions[chosen]))
        yield _Block(run, not np.any(top % 1), np.array(x, np.float32).T, trial)


def _errors(paid: Floats, told: Floats) -> tuple[Floats, Floats]:
    """From a run's rewards, give Q (0 for an error, else NaN) and the chance of being best."""
    right = (told > 0) & np.isclose(paid, told)
    if not np.allclose(paid[~right], 0) or right.sum(axis=1).max() > 1:
        raise ValueError(
            "States here do not simply have one right action, so the test needs the reward table "
            "to know which pay the same. Give it with --q (q= in Python), if two actions ever do."
        )
    right |= (told == 0) & ~right.any(axis=1, keepdims=True)  # It is among those never tried.
    return np.where(right, np.nan, 0), right / right.sum(axis=1, keepdims=True).clip(1)


def _fit(
    blocks: list[_Block], unit: Codes, fixed: Floats, free: Codes, shifts: Floats, learning: int = 0
) -> tuple[Floats, Floats, float]:
    """Fit the `free` weights, and give how all would shift without each unit, by one Newton step.

    `shifts` are those of the `fixed` weights. Trial t counts t / (t + `learning`). A very weak
    prior (SD 10) keeps a weight finite when its term predicts perfectly. Last comes the variance
    between units of the weights on keys, from how far their gradients scatter beyond chance.
    """
    place, n_units = np.eye(len(fixed))[free], unit.max() + 1
    choices = [np.unique(b.trial + 1, return_index=True, return_inverse=True) for b in blocks]

    @cache
    def parts(*values: float) -> tuple[float, Floats, Floats]:
        """Give minus the log-likelihood, and each unit's gradient and curvature."""
        weights, loss = fixed + values @ place, 0.0
        slopes, curves = np.zeros((n_units, len(fixed))), np.zeros((n_units, *2 * fixed.shape))
        for i, (_, _, x, _), (t, starts, choice) in zip(unit, blocks, choices, strict=True):
            odds, count = np.exp((x @ weights).clip(max=500)), t / (t + learning)
            total = 1 + np.add.reduceat(odds, starts)
            weighted = x.T * (odds / total[choice])
            means = np.add.reduceat(weighted, starts, axis=1)
            loss += count @ np.log(total)
            slopes[i] += means @ count
            curves[i] += (weighted * count[choice]) @ x - (means * count) @ means.T
        return loss, slopes[:, free], curves[:, free]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        loss, slopes, _ = parts(*weights)
        penalty = float(weights @ weights) / (2 * _PRIOR_VARIANCE)
        return loss + penalty, slopes.sum(axis=0) + weights / _PRIOR_VARIANCE

    def hessian(weights: Floats) -> Floats:
        _, _, curves = parts(*weights)
        return (curves.sum(axis=0) + place / _PRIOR_VARIANCE)[:, free]

    found = optimize.minimize(
        loss_and_gradient,
        np.zeros(len(free)),
        jac=True,
        hess=hessian,
        method="trust-exact",
        options={"initial_trust_radius": 4},
    )
    _, slopes, curves = parts(*found.x)
    others = curves.sum(axis=0) - curves + place / _PRIOR_VARIANCE
    pull = slopes - np.sum(others * shifts[:, None], axis=2)
    steps = np.linalg.solve(others[:, :, free], pull[..., None])[..., 0]
    own = curves[:, free >= _KEYS, _KEYS:]
    excess = np.sum(slopes[:, free >= _KEYS] ** 2) - own.trace(axis1=1, axis2=2).sum()
    return fixed + found.x @ place, shifts + steps @ place, max(excess, 0) / (np.sum(own**2) + 1)
