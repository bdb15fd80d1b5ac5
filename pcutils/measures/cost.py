"""The policy cost of each trial."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import Floats
from pcutils.trials.reader import Columns, as_trials
from pcutils.units import nats_per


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
    >>> import pandas as pd
    >>> import pcutils
    >>> trials = pd.DataFrame({"state": list("xxxy"), "action": list("fffj")})
    >>> pcutils.policy_cost(trials).round(2).tolist()
    [0.42, 0.42, 0.42, 2.0]
    """
    reading = {"reward": None} | reading  # The cost doesn't need a column of rewards.
    trials = as_trials(trials, state=state, action=action, by=by, missed=missed, **reading)
    used = trials.by_condition
    tally(used)  # refuses continuous labels
    codes = pd.DataFrame({"run": used.run, "state": used.state.codes, "action": used.action.codes})

    def count(*labels: str) -> Floats:
        """Count, for each trial, the trials of its run that share these labels with it."""
        return codes.groupby(["run", *labels])["run"].transform("size").to_numpy(float)

    # π(a|s) is n(s, a) / n(s), and P(a) is n(a) / n.
    nats = np.log(count("state", "action") / count("state") * count() / count("action"))
    cost = np.full(len(used.table), np.nan)
    cost[used.rows] = nats / nats_per(unit)
    return pd.Series(cost, used.table.index, name="cost")
