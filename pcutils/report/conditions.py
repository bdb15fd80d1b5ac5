"""Compare a summary's measures between conditions."""

import pandas as pd
from statsmodels.formula.api import ols

from pcutils.mixed import mixed_model
from pcutils.stats import t_table
from pcutils.trials.labels import Labels

MAX_CONDITIONS = 12
_MEASURES = ("complexity", "reward", "stochasticity", "gap", "rt")


def compare_conditions(
    summary: pd.DataFrame, participant: str | None, condition: str | None
) -> pd.DataFrame:
    """Estimate how each measure differs between the first condition and each of the others.

    Blocks are first averaged within participant and condition, so that many blocks from one
    person do not count as many people. Each participant then has a random intercept. If nobody is
    in two conditions, that model reduces to an ordinary regression.

    Returns
    -------
    pandas.DataFrame
        One row per measure and condition, in the measure's unit. ``attrs["skipped"]`` says what
        could not be compared, and why. ``attrs["model"]`` names the model.
    """
    result = pd.DataFrame()
    if condition is None or participant is None:
        result.attrs["skipped"] = ["A comparison needs a participant and a condition column."]
        return result
    summary = summary[summary["n_trials"] > 0]
    who, what = (summary[label_column(summary, name)] for name in (participant, condition))
    levels = Labels.of(what).values.tolist()
    if not 2 <= len(levels) <= MAX_CONDITIONS or who.nunique() < 3:
        result.attrs["skipped"] = [
            f"A comparison needs 2 to {MAX_CONDITIONS} conditions and at least 3 participants. "
            f"Here {condition!r} has {len(levels)} and {participant!r} has {who.nunique()}."
        ]
        return result

    rows, skipped = [], []
    keys = [who.rename("who"), what.map(levels.index).rename("level")]
    within = who.groupby(keys).size().index.get_level_values("who").has_duplicates
    for measure in (name for name in _MEASURES if name in summary):
        means = summary[measure].groupby(keys).mean().reset_index(name="y")
        if summary[measure].isna().any() if measure == "gap" else means["y"].isna().all():
            skipped.append(f"{measure} is not compared, because it is unknown for some groups.")
            continue
        try:
            terms = _fit(means.dropna(), within, len(levels))
        except ValueError as error:
            skipped.append(f"{measure} is not compared. {error}")
            continue
        for level, term in zip(levels[1:], terms.to_dict("records")[1:], strict=True):
            rows.append({"measure": measure, "condition": level, "against": levels[0], **term})
    result = pd.DataFrame(rows)
    result.attrs = {"skipped": skipped, "model": "mixed" if within else "regression"}
    return result


def label_column(summary: pd.DataFrame, name: str) -> str:
    """Give the summary's name for a grouping column, which yields to a measure of that name."""
    return f"{name}_group" if f"{name}_group" in summary else name


def _fit(means: pd.DataFrame, within: bool, n_levels: int) -> pd.DataFrame:
    if means["level"].nunique() < n_levels or len(means) <= n_levels:
        raise ValueError("It has too few values in some condition.")
    if means.groupby("level")["y"].std().fillna(0).max() < 1e-12:
        raise ValueError("It does not vary between participants.")
    if within:
        terms = mixed_model("y ~ C(level)", means, "who").coefficients
        # Maximum likelihood understates the variance of a small sample. With this correction,
        # two conditions give the paired t test.
        spare = len(means) - n_levels
        estimate, se = terms["estimate"], terms["se"] * (len(means) / spare) ** 0.5
        df = terms["df"] * spare / len(means)
    else:
        fit = ols("y ~ C(level)", means).fit()
        estimate, se, df = fit.params, fit.bse, fit.df_resid
    tests = t_table(estimate, se, df).rename(columns={"estimate": "difference"})
    return tests.assign(baseline=estimate.iloc[0])[
        ["baseline", "difference", "low", "high", "df", "p"]
    ]
