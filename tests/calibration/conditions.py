"""`compare_conditions`: unequal counts and variances, mixed designs and missing cells."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy.stats import entropy

from pcutils import compare_conditions
from tests.calibration import Experiment
from tests.calibration._people import accurate, block, matching, optimal, table

NULL = "false positives"
ACCURACIES = np.linspace(1 / 3, 1, 500)
BITS = np.log2(3) - entropy([ACCURACIES, *[(1 - ACCURACIES) / 2] * 2], base=2)


def having(bits):
    """Give a policy for three states and three actions, with this complexity."""
    return accurate(np.interp(bits, BITS, ACCURACIES))


def compared(blocks, conditions="c", **options):
    result = compare_conditions(table(blocks), participant="who", conditions=conditions, **options)
    return result.set_index(["measure", "term"])


def found(result, measure, term="c"):
    p = result["p"][measure, term]
    return np.nan if np.isnan(p) else p < 0.05


def random_rewards(rng, people=30, counts=(150, 450), swapped=0.0):
    q = matching(3, 3, 0.8, 0.2)
    best = optimal(q, 3)
    policies = best, (1 - swapped) * best + swapped * best[:, [1, 0, 2]]  # which wastes complexity
    result = compared(
        block(rng, policies[c], counts[c], q, who=who, c=c) for who, c in np.ndindex(people, 2)
    )
    return {("gap", "power" if swapped else NULL): found(result, "gap")}


def short_and_long(rng, accuracy=0.85, estimator="jackknife", **play):
    blocks = (
        block(rng, accurate(accuracy), (30, 120)[c], who=who, c=c, **play)
        for who, c in np.ndindex(30, 2)
    )
    result = compared(blocks, estimator=estimator, reward=None)
    return {(name, NULL): found(result, name) for name in ("complexity", "stochasticity")}


def two_groups(rng):
    blocks = (
        block(rng, accurate(skill), 300 if who < 40 else 30, who=who, c=who >= 40)
        for who, skill in enumerate(rng.uniform(0.75, 0.85, 50))
    )
    return {("complexity", NULL): found(compared(blocks, reward=None), "complexity")}


def unequal_variances(rng, people):
    # Complexity is varied, not accuracy, so that its mean is the same in every condition.
    wanted = rng.uniform(0.6, 0.9, (people, 1)) + rng.uniform(-1, 1, (people, 4)) * [0, 0, 0.1, 0.5]
    blocks = (block(rng, having(wanted[w, c]), 300, who=w, c=c) for w, c in np.ndindex(people, 4))
    result = compared(blocks, reward=None)
    return {
        ("complexity", NULL): found(result, "complexity"),
        ("any of six contrasts", NULL): result["p"]["complexity"].drop("c").min() < 0.05,
    }


def mixed(rng, effect=0.0):
    """The small group varies more. The effect grows over the five levels, in that group alone."""
    small = np.arange(50) >= 40
    spread = np.where(small, 0.25, 0.1)[:, None]
    wanted = 0.8 + spread * (rng.uniform(-1, 1, (50, 1)) + rng.uniform(-1, 1, (50, 5)))
    wanted += effect * small[:, None] * np.linspace(-1, 1, 5)
    blocks = (
        block(rng, having(wanted[who, c]), 90, who=who, c=c, g=small[who])
        for who, c in np.ndindex(50, 5)
        if rng.random() > 0.04
    )
    result = compared(blocks, ["g", "c"], reward=None)
    if not effect:
        terms = {"group": "g", "condition": "c", "interaction": "g:c"}
        return {(name, NULL): found(result, "complexity", term) for name, term in terms.items()}
    contrasts = result.loc["complexity"].filter(like="c: ", axis=0)
    true = effect / 4 * np.array([b - a for a, b in combinations(range(5), 2)])
    covered = (contrasts["low"] <= true) & (true <= contrasts["high"])
    return {
        ("interaction", "power"): found(result, "complexity", "g:c"),
        ("all ten contrasts", "coverage"): covered.all(),
    }


def real_difference(rng):
    blocks = (
        block(rng, having(level + 0.2 * c), (30, 120)[c], who=who, c=c)
        for who, level in enumerate(rng.uniform(0.4, 0.9, 30))
        for c in range(2)
    )
    row = compared(blocks, reward=None).loc["complexity", "c: 1 - 0"]
    return {
        ("complexity", "power"): row["p"] < 0.05,
        ("complexity", "coverage"): row["low"] <= 0.2 <= row["high"],
    }


EXPERIMENTS = [
    Experiment("150 against 450 trials, rewards 80/20, Q estimated", random_rewards, 10),
    Experiment(
        "Two keys swapped on half the trials in one condition, Q estimated",
        partial(random_rewards, people=20, counts=(150, 150), swapped=0.5),
        10,
    ),
    Experiment("30 against 120 trials, 85% correct", short_and_long),
    Experiment(
        "30 against 120 trials, balanced states, a sticky key, plug-in estimator",
        partial(short_and_long, accuracy=0.95, estimator="plugin", balanced=True, sticky=0.3),
    ),
    Experiment("30 against 120 trials, a difference of 0.2 bits", real_difference),
    Experiment("40 people with 300 trials, 10 with 30", two_groups),
    Experiment(
        "Four conditions, unequal variances, 6 people", partial(unequal_variances, people=6)
    ),
    Experiment(
        "Four conditions, unequal variances, 20 people", partial(unequal_variances, people=20)
    ),
    Experiment("Groups of 40 and 10 by five conditions, some cells missing", mixed),
    Experiment(
        "Groups of 40 and 10 by five conditions, an interaction", partial(mixed, effect=0.25)
    ),
]
