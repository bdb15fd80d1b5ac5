"""Infer the expected rewards Q from the outcomes seen, even for actions that a run never tried.

A *situation* is one state in one run. In each, one action is the best, and its Q is drawn from one
distribution. The other actions' Qs are drawn from a second. These two priors are estimated from the
whole table (empirical Bayes), so an action with few trials, or none, borrows from the rest.

Every distribution here is a list of probabilities on one *grid* of possible values of Q.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, combine, factorize
from pcutils.trials.shared_tasks import estimate_q

PER_TRIAL_HINT = (
    "a column for each action with its expected reward on each trial, named q1, q2... or listed in "
    "--q-columns (q= in Python)"
)
#: The places of the two priors along an axis: that of the other actions, and that of the best.
OTHER, BEST = range(2)

#: To show how rewards vary, this share of trials must be of an action that recurs in its situation.
LEAST_RECURRING = 1 / 4
#: Noise is rounded to so many decimals, so that a certain reward has exactly none.
DECIMALS = 9
#: Random rewards get a grid in steps of a hundredth of their range.
GRID_SIZE = 101
#: Certain rewards are their own grid, thinned to at most this many values to bound the work.
LARGEST_GRID = 200
#: The number of rounds of expectation-maximisation.
N_ROUNDS = 200

#: Keeps a probability off 0 and 1, and a variance off 0.
TINY = 1e-12
#: No value on the grid is ever ruled out, since a prior could not recover from zero.
LEAST_PRIOR = 1e-9
#: These keep the odds defined where neither prior fits an action, and where none is on offer.
LEAST_EVIDENCE = 1e-100
LEAST_ODDS = 1e-200


@dataclass(frozen=True)
class InferredTask:
    """The posterior of Q in every situation."""

    situation: Codes  # each trial's
    grid: Floats
    p_best: Floats  # situations x actions: the chance that each is the best
    ladder: Floats  # the posteriors, as `_ladder` lays them out
    observed: Floats  # situations x actions: the mean reward
    is_exact: Mask  # situations x actions: whether that mean is Q itself
    noise: Floats  # a sample of how far rewards fall from their Q
    share_untried: float  # of the actions on offer in all situations

    def draw(self, rng: np.random.Generator) -> Floats:
        """Draw Q, as trials x actions: first each situation's best action, and then every value."""
        n_situations, n_actions = self.p_best.shape
        passed = self.p_best.cumsum(axis=1) < rng.random((n_situations, 1))
        best = passed.sum(axis=1, keepdims=True)

        rungs = _rungs(n_situations, n_actions)
        rung = np.where(np.arange(n_actions) == best, rungs[BEST], rungs[OTHER])
        place = np.searchsorted(self.ladder, rung + rng.random(rung.shape))
        drawn = self.grid[place % len(self.grid)]
        return np.where(self.is_exact, self.observed, drawn)[self.situation]


def infer_task(trials: Trials, keys: Codes, needed: Mask, binary: bool) -> InferredTask:
    """Find the posterior of Q.

    `keys` and `needed` are trials x actions. `keys` has each action's code in `trials`, and
    `needed` marks those that were on offer with feedback.
    With `binary`, every reward is 0 or 1.
    """
    assert trials.reward is not None
    seen = ~np.isnan(trials.reward)
    reward = pd.Series(trials.reward[seen])
    if reward.nunique() < 2:
        raise ValueError(
            f"Every trial paid the same. Give the task in q=, or add {PER_TRIAL_HINT}."
        )
    cell, *_ = trials.cells
    noise = _noise(reward, cell[seen])
    if len(noise) < LEAST_RECURRING * len(reward):
        raise ValueError(f"States recur too seldom to show what they pay. Add {PER_TRIAL_HINT}.")
    certain = not noise.any()

    situation, _, _ = combine(trials.run, trials.state.codes)
    merged = _merge_agreeing_runs(trials) if certain else trials
    observed, n_trials = _observed(merged, situation, keys)
    offered = pd.DataFrame(needed).groupby(situation).any().to_numpy()

    grid = _grid(reward, certain)
    likelihood = _likelihood(observed, n_trials, grid, noise, binary)
    priors, p_best = _fit_priors(likelihood, offered)
    untried = n_trials == 0
    return InferredTask(
        situation=situation,
        grid=grid,
        p_best=p_best,
        ladder=_ladder(likelihood, priors),
        observed=observed,
        is_exact=~untried & certain,
        noise=noise,
        share_untried=float(untried[offered].mean()),
    )


def _noise(reward: pd.Series, cell: Codes) -> Floats:
    """Give each reward's distance from the mean of its cell, for cells with several trials."""
    cells = reward.groupby(cell)
    size = cells.transform("size")
    residual = (reward - cells.transform("mean")).round(DECIMALS)
    # Rewards lie closer to their own mean than to Q. This is Bessel's correction for that.
    noise = residual * np.sqrt(size / (size - 1))
    return noise[size > 1].to_numpy()


def _merge_agreeing_runs(trials: Trials) -> Trials:
    """Count runs with certain rewards as one, if they never disagree on what an action pays.

    It merges all runs, or else those alike in one column: whichever leaves the fewest.
    """
    assert trials.reward is not None
    seen = ~np.isnan(trials.reward)
    reward = pd.Series(trials.reward[seen])
    choice, _, _ = combine(trials.state.codes, trials.action.codes)

    all_together = np.zeros(len(trials.runs), np.intp)
    by_column = [factorize(trials.runs[name])[0] for name in trials.runs]
    merged = np.arange(len(trials.runs))
    for pool in [all_together, *by_column]:
        pool_of_trial = pool[trials.run]
        n_amounts = reward.groupby([pool_of_trial[seen], choice[seen]]).nunique()
        if n_amounts.max() == 1 and pool.max() < merged.max():
            merged = pool
    return replace(trials, run=merged[trials.run])


def _observed(trials: Trials, situation: Codes, keys: Codes) -> tuple[Floats, Floats]:
    """Give the mean reward and the number of trials, as situations x actions, or 0 if untried."""
    _, first = np.unique(situation, return_index=True)  # Any one trial says what a situation is.
    run = trials.run[first, None]
    state = trials.state.codes[first, None]
    found = estimate_q(trials).lookup(run, state, keys[first])
    return np.nan_to_num(found.q), np.nan_to_num(found.n_trials)


def _grid(reward: pd.Series, certain: bool) -> Floats:
    """Give the values that Q may take, in rising order."""
    if not certain:
        return np.linspace(reward.min(), reward.max(), GRID_SIZE)
    amounts = np.unique(reward)
    step = 1 + len(amounts) // LARGEST_GRID
    return amounts[::step]


def _likelihood(
    observed: Floats, n_trials: Floats, grid: Floats, noise: Floats, binary: bool
) -> Floats:
    """Give the likelihood of each Q, as situations x actions x grid, scaled to peak at 1."""
    mean = observed[..., None]
    n = n_trials[..., None]
    if binary:  # binomial
        p = grid.clip(TINY, 1 - TINY)
        log_likelihood = n * (mean * np.log(p) + (1 - mean) * np.log1p(-p))
    else:  # normal
        log_likelihood = -n * (mean - grid) ** 2 / (2 * noise.var() + TINY)
    log_likelihood -= log_likelihood.max(axis=2, keepdims=True)
    return np.exp(log_likelihood)


def _fit_priors(likelihood: Floats, offered: Mask) -> tuple[Floats, Floats]:
    """Give the priors, as 2 x grid, and each action's chance of being its situation's best.

    They are fitted by expectation-maximisation (Dempster, Laird & Rubin, 1977).
    """
    grid_size = likelihood.shape[2]
    # Start with the best action leaning to high values and the others to low, to tell them apart.
    rising = np.linspace(0.1, 1, grid_size)
    priors = np.stack([rising[::-1], rising]) / rising.sum()
    for _ in range(N_ROUNDS):
        # Expectation: how well does each prior explain each action, and so which is the best?
        evidence = np.moveaxis(likelihood @ priors.T, 2, 0) + LEAST_EVIDENCE
        odds = offered * evidence[BEST] / evidence[OTHER] + LEAST_ODDS
        p_best = odds / odds.sum(axis=1, keepdims=True)

        # Maximisation: each prior becomes the mean posterior of the actions that belong to it.
        # One action's posterior is prior * likelihood / evidence.
        membership = np.stack([1 - p_best, p_best]) * offered
        weights = (membership / evidence).reshape(2, -1)
        priors *= weights @ likelihood.reshape(-1, grid_size)
        priors += LEAST_PRIOR
        priors /= priors.sum(axis=1, keepdims=True)
    return priors, p_best


def _ladder(likelihood: Floats, priors: Floats) -> Floats:
    """Lay the posteriors of all actions under both priors end to end, in one rising array.

    Each cumulative distribution runs from 0 to 1, and is raised by its own whole number, or *rung*.
    A search for that rung plus a uniform number draws from it, so one search draws from them all.
    """
    cumulative = np.stack([(likelihood * prior).cumsum(axis=2) for prior in priors])
    cumulative = cumulative / cumulative[..., -1:]
    n_situations, n_actions, _ = likelihood.shape
    cumulative += _rungs(n_situations, n_actions)[..., None]
    return cumulative.ravel()


def _rungs(n_situations: int, n_actions: int) -> Codes:
    """Number the posteriors, as priors x situations x actions."""
    return np.arange(2 * n_situations * n_actions).reshape(2, n_situations, n_actions)
