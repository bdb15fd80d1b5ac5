"""Try a user's learner on the trials at hand, and refuse one that is not a model of choice.

A model of choice gives probabilities that sum to one, and gives them before it sees the trial.
The first is checked in every run. The second takes several runs, so it is checked at one point
before anything else, across the ranges before any scoring, and at the parameters of a result.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn, Protocol

import numpy as np

from pcutils.models.compiler.runner import LOWEST_PROBABILITY, SUM_TOLERANCE, Inputs
from pcutils.models.model import Model
from pcutils.trials.sessions import Session

#: Gives the learner's policy, as trials x actions, at some parameters.
PolicyAt = Callable[[np.ndarray], np.ndarray]

#: Where in each range a learner is first tried. The middle is often 0, which switches a term off.
FIRST_TRY = 0.6
#: The places in a block, as shares of its length, from which trials are altered to catch a peek.
CUTS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
#: The points of each kind that are tried across the ranges. They fill one pass of the lanes.
N_POINTS = 16


class Runnable(Protocol):
    """What vetting needs of a `Likelihood`, which calls this module and documents these."""

    model: Model
    session: Session
    names: list[str]
    low: np.ndarray
    high: np.ndarray

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        """Map rows of the unit cube to parameters."""

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Score rows of parameters."""

    def run(self, x: np.ndarray, session: Session | None = None) -> dict[str, np.ndarray]:
        """Run one set of parameters, whatever the policy is."""

    def record(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """Run one set of parameters, and refuse a policy that is no distribution."""


def vet(likelihood: Runnable) -> Session:
    """Try a learner at one set of parameters, and return the session to use."""
    model = likelihood.model
    session = likelihood.session
    x = _first_try(likelihood)
    record = likelihood.record(x)
    if model.needs_all_states and np.isnan(record["prior_entropy"]).any():
        raise ValueError(
            f"For response times, {model.name} must write block.policy[s] for every s in "
            "states(block, t)."
        )
    policy = record["policy"]
    for share in CUTS:
        _refuse_a_peek(likelihood, x, policy, share)

    # A block that happens to lack a state must not renumber the rest for a learner that knows them.
    if session.all_labels is not None:
        renumbered = session.per_trial(session.blocks["n_states"]) - 1 - session.state
        mirrored = replace(session, state=renumbered)
        if not np.allclose(likelihood.run(x, mirrored)["policy"], policy):
            blocks = session.blocks.copy()
            blocks["n_states"] = np.maximum.reduceat(session.all_labels, blocks["start"]) + 1
            return replace(session, blocks=blocks, state=session.all_labels, all_labels=None)
    return session


def vet_at(likelihood: Runnable, x: np.ndarray) -> None:
    """Try a user's learner at the parameters of a result."""
    if likelihood.model.kernel.built_in:
        return
    policy = likelihood.record(x)["policy"]
    for share in CUTS:
        _refuse_a_peek(likelihood, x, policy, share)


def vet_ranges(likelihood: Runnable) -> None:
    """Try a learner across the ranges of its parameters, which a search may not cover."""
    points = _across_ranges(likelihood)
    likelihood.scores(points)  # It refuses a policy that is no distribution.

    # Looking for a peek is slower, so each cut is paired with one point.
    peek_points = [likelihood.low, likelihood.high, *points]
    for share, x in zip(CUTS, peek_points, strict=False):
        policy = likelihood.record(x)["policy"]
        _refuse_a_peek(likelihood, x, policy, share)


def _first_try(likelihood: Runnable) -> np.ndarray:
    unit = np.full((1, len(likelihood.names)), FIRST_TRY)
    return likelihood.from_unit(unit)[0]


def _across_ranges(likelihood: Runnable) -> np.ndarray:
    """Give rows of parameters: spread evenly, spread as the search is, and at the corners."""
    low = likelihood.low
    high = likelihood.high
    rng = np.random.default_rng(0)

    # Latin hypercubes (McKay et al., 1979): each parameter takes each level, in its own order.
    levels = np.tile(np.linspace(0, 1, N_POINTS)[:, None], len(low))
    evenly = low + rng.permuted(levels, axis=0) * (high - low)
    as_searched = likelihood.from_unit(rng.permuted(levels, axis=0))
    is_low = rng.permuted(levels, axis=0) < 0.5
    is_low[0] = True  # The two extreme corners are always among them.
    is_low[1] = False
    corners = np.where(is_low, low, high)
    return np.vstack([evenly.clip(low, high), as_searched, corners])


def improper_trials(policy: np.ndarray) -> np.ndarray:
    """Mark the rows of a policy that are not probability distributions."""
    with np.errstate(invalid="ignore", over="ignore"):  # They may hold infinities.
        sums_to_one = np.abs(policy.sum(axis=1) - 1) <= SUM_TOLERANCE
    return ~sums_to_one | (policy < LOWEST_PROBABILITY).any(axis=1)


def refuse_policy(likelihood: Runnable, x: np.ndarray, policy_at: PolicyAt) -> NoReturn:
    """Explain that the policy at ``x`` is no distribution, and name the parameters at fault."""
    name = likelihood.model.name
    if _learns_without_feedback(likelihood, x):
        raise ValueError(
            f"{name} learns from trials without feedback, whose reward is NaN. After "
            "observe, skip the update with: if math.isnan(r): continue"
        )

    def fails(point: np.ndarray) -> bool:
        return bool(improper_trials(policy_at(point)).any())

    candidates = [_first_try(likelihood), *_across_ranges(likelihood)]
    sound = next((point for point in candidates if not fails(point)), None)
    if sound is None:
        raise ValueError(
            f"The policy of {name} does not sum to one on every trial. Write block.policy[s] "
            f"before you call observe, which reveals the trial. At {describe(likelihood, x)}, "
            f"{_example(likelihood.session, policy_at(x))}."
        )

    # Give each parameter in turn its sound value. Those that can't have it are the ones at fault.
    for column in range(len(x)):
        nearer = x.copy()
        nearer[column] = sound[column]
        if fails(nearer):
            x = nearer
    at_fault = x != sound
    policy = policy_at(x)
    others = "" if at_fault.all() else f"With {describe(likelihood, x, ~at_fault)}, "
    raise ValueError(
        f"The policy of {name} {_fault(policy)} when {describe(likelihood, x, at_fault)}. "
        f"{others or 'There, '}{_example(likelihood.session, policy)}. It must be a probability "
        "distribution throughout the ranges, ends included. Mend the learner, or narrow a range."
    )


def refuse_writing(model: Model, before: Inputs, after: Inputs) -> None:
    """Refuse a learner that changes the trials, which every later run would then see."""
    for name in ("state", "action", "reward", "rt", "columns", "options"):
        if not np.array_equal(getattr(before, name), getattr(after, name), equal_nan=True):
            raise ValueError(
                f"{model.name} writes to block.{name}, and a learner must leave the trials as "
                f"they are. Change a copy, as in: {name} = block.{name}.copy()"
            )


def describe(likelihood: Runnable, x: np.ndarray, chosen: np.ndarray | None = None) -> str:
    """Spell out the free parameters, or a mask of them, as in ``beta = 3, alpha = 0.1``."""
    columns = range(len(x)) if chosen is None else np.flatnonzero(chosen)
    values = [f"{likelihood.names[column]} = {x[column]:.4g}" for column in columns]
    return ", ".join(values) or "its fixed parameters"


def _fault(policy: np.ndarray) -> str:
    """Say what is wrong with the first improper row of a policy."""
    row = policy[improper_trials(policy).argmax()]
    if np.isnan(row).any():
        return "is NaN"
    if (row < LOWEST_PROBABILITY).any():
        return "has a negative probability"
    return "does not sum to one"


def _example(session: Session, policy: np.ndarray) -> str:
    """Show the first improper row of a policy, and say where it is."""
    trial = improper_trials(policy).argmax()
    block = session.per_trial(session.blocks)[trial]
    place = trial - block["start"]
    shown = ", ".join(f"{p:.6g}" for p in policy[trial, : block["n_actions"]])
    return f"it is [{shown}] at t = {place} in a block of participant {session.participant}"


def _learns_without_feedback(likelihood: Runnable, x: np.ndarray) -> bool:
    """Say whether the policy is NaN, and would not be if every trial had a reward."""
    session = likelihood.session
    unknown = np.isnan(session.reward)
    if not unknown.any():
        return False
    reward = np.where(unknown, 0.0, session.reward)
    as_it_is = likelihood.run(x)["policy"]
    with_feedback = likelihood.run(x, replace(session, reward=reward))["policy"]
    return bool(np.isnan(as_it_is).any() and not np.isnan(with_feedback).any())


def _refuse_a_peek(likelihood: Runnable, x: np.ndarray, policy: np.ndarray, share: float) -> None:
    """Alter each block from a cut onwards, and refuse a policy that changes up to the cut."""
    session = likelihood.session
    lengths = session.per_trial(session.lengths)
    place = np.arange(len(policy)) - session.per_trial(session.blocks["start"])
    cut = (share * (lengths - 1)).astype(int)
    other = likelihood.run(x, _otherwise(session, place >= cut))["policy"]
    if not np.array_equal(other[place <= cut], policy[place <= cut]):
        raise ValueError(
            f"{likelihood.model.name} sees a trial before it chooses: at "
            f"{describe(likelihood, x)}, its policy depends on that trial's action, reward or "
            "time, or on later ones. Write the policy, then call observe, and only then learn."
        )


def _otherwise(session: Session, changed: np.ndarray) -> Session:
    """Give some trials another action, reward and time."""
    # A random other action is preferred to the one taken, and that to one that isn't on offer.
    available = session.available
    preference = (1 + np.random.default_rng(0).random(available.shape)) * available
    preference[np.arange(len(changed)), session.action] = 0.5
    other_reward = np.where(session.reward > 0, 0, session.reward + 1)
    return replace(
        session,
        action=np.where(changed, preference.argmax(axis=1), session.action),
        reward=np.where(changed, other_reward, session.reward),
        rt=np.where(changed, 2 * session.rt, session.rt),
    )
