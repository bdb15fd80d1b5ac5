"""`frequency_bias` against statsmodels' conditional logit; it and the shuffle test at scale."""

import numpy as np
import pandas as pd
from statsmodels.discrete.conditional_models import ConditionalLogit

from pcutils import frequency_bias, summarize
from tests.benchmarks.bench_summarize import peak_megabytes, seconds

BEST = np.array([0, 0, 0, 1, 2, 3])


def simulated(n_groups, per_group=3_000, run=1):
    """Simulate responders who are right 70% of the time, and whose errors favour the first key."""
    rng, n = np.random.default_rng(0), n_groups * per_group
    state = np.repeat(rng.integers(6, size=n // run), run)
    action = np.where(rng.random(n) < 0.6, BEST[state], rng.choice(4, n, p=[0.34, *[0.22] * 3]))
    columns = {"participant": np.arange(n) // per_group, "state": state, "action": action}
    return pd.DataFrame(columns | {"reward": 1.0 * (action == BEST[state])})


def baseline(trials):
    """Fit frequency and repetition alone to the errors, with no controls or jackknife."""
    trials = trials.assign(last=trials.groupby("participant")["action"].shift())
    options = (
        trials.query("reward == 0").reset_index().merge(pd.Series(range(4), name="key"), "cross")
    )
    options = options[options["key"] != BEST[options["state"]]]
    x = np.column_stack([np.bincount(BEST)[options["key"]] / 6, options["key"] == options["last"]])
    model = ConditionalLogit(1 * (options["key"] == options["action"]), x, groups=options["index"])
    return model.fit(disp=0)


def ours(trials):
    return frequency_bias(trials, by="participant")


def main():
    trials = simulated(30, 600)
    theirs, expected = seconds(lambda: baseline(trials), 1)
    time, result = seconds(lambda: ours(trials))
    assert np.all(np.abs(result["estimate"] - expected.params.to_numpy()) < 2 * result["se"])
    print(f"{len(trials):,} trials: statsmodels {theirs:.2f} s")
    print(f"  frequency_bias: {time:.3f} s, {theirs / time:.0f}x")
    for table in simulated(100), simulated(1_000):
        time, memory = (
            seconds(lambda t=table: ours(t), 1)[0],
            peak_megabytes(lambda t=table: ours(t)),
        )
        print(f"frequency_bias on {len(table):,} trials: {time:.1f} s, {memory:.0f} MB")
    summarize(trials, by="participant")  # loads the compiled solver
    for run in 1, 3:
        table = simulated(1_000, run=run)
        time = seconds(lambda t=table: summarize(t, by="participant"), 1)[0]
        print(f"summarize on 3 million trials, states in runs of {run}: {time:.1f} s")


if __name__ == "__main__":
    main()
