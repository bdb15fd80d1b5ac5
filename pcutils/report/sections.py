"""What the report shows. All text goes out escaped, so a label can never become markup."""

import html
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from IPython.display import HTML, display

from pcutils import book
from pcutils.measures.perseveration import frequency_bias
from pcutils.models import compare, fit
from pcutils.report import figures
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.names import listing
from pcutils.trials.reward_tables import group_tasks

_MOST_ROWS = 60
_REFERENCES = {
    "Blahut": "Blahut, R. (1972). Computation of channel capacity and rate-distortion functions. "
    "IEEE Transactions on Information Theory, 18, 460–473.",
    "Gershman, 2020": "Gershman, S. J. (2020). Origin of perseveration in the trade-off between "
    "reward and complexity. Cognition, 204, 104394.",
    "Lai &": "Lai, L., & Gershman, S. J. (2024). Human decision making balances reward "
    "maximization and policy compression. PLOS Computational Biology, 20(4), e1012057.",
    "Rigoux": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model "
    "selection for group studies—revisited. NeuroImage, 84, 971–985.",
}


def say(text: str) -> None:
    """Show a paragraph of plain text."""
    display(HTML(f"<p>{html.escape(' '.join(text.split()))}</p>"))


def table(frame: pd.DataFrame) -> None:
    """Show a table without its index."""
    p_values = {name: _p for name in frame if name in ("p", "p_shuffle")}
    text = frame.to_html(
        index=False, border=0, na_rep="", float_format="{:z.3f}".format, formatters=p_values
    )
    display(HTML(f'<div class="table" tabindex="0">{text}</div>'))


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def account(files: Sequence[str], trials: pd.DataFrame, used: Trials, missed: object) -> None:
    """Show what was read, what was left out, and the labels that were found."""
    by = listing(used.groups.columns)
    say(
        f"Read {_count(len(trials), 'row')} from {listing(Path(file).name for file in files)}. "
        + (f"They form {_count(len(used.groups), 'group')}, by {by}." if by else "")
    )
    marks = [] if not isinstance(missed, list) else missed
    rows = {
        "Answered trials, analysed": len(used.group),
        f"Missed trials: the action is empty{f', {listing(marks)} or the like' * bool(marks)}": (
            used.n_missed.sum()
        ),
        **{f"Left out: {reason}": n for reason, n in used.left_out.items()},
        **{f"Not read as rows: {why}": n for why, n in trials.attrs.get("skipped", {}).items()},
    }
    for name, values in ("reward", used.reward), ("response time", used.rt):
        if values is not None and (n := pd.isna(values).sum()):
            rows[f"Answered trials with no {name}, left out of that mean only"] = n
    table(pd.DataFrame({"Rows": list(rows), "Count": [f"{n:,}" for n in rows.values()]}))
    for note in used.notes:
        say(note)
    for kind, labels in ("state", used.state), ("action", used.action):
        say(
            f"Column {labels.name!r} has {_count(len(labels.texts), kind)}: "
            f"{listing(labels.values, 12)}."
        )
    if not by:
        say("""All trials are pooled. If they come from several people, or from blocks that reuse
            a state's label, group them with --by: pooling different policies hides complexity.""")


def complexity(summary: pd.DataFrame) -> None:
    """Show each group's complexity against chance."""
    answered = summary[summary["n_trials"] > 0]
    say(f"""Mean policy complexity is {answered["complexity"].mean():z.2f} bits. Actions depend on
        the state more than chance allows (shuffle test, p ≤ 0.05) in
        {(answered["p_shuffle"] <= 0.05).sum():,} of {_count(len(answered), "group")}.""")
    sparse = answered["n_trials"] < 2 * answered["n_states"] * answered["n_actions"]
    if sparse.any():
        say(f"""In {_count(sparse.sum(), "group")} there are fewer than two trials for each pair of
            a state and an action. Estimates from so few trials keep some bias.""")
    book.figure(
        figures.intervals(summary),
        caption="""Each group's complexity, with its 95% interval. The estimate is corrected for
        bias, so it can fall below zero.""",
        alt="The policy complexity of every group in rising order, each with an interval.",
    )


def frontier(summary: pd.DataFrame, used: Trials, condition: str | None) -> None:
    """Show the groups against their frontiers."""
    own = {task.group: task for task in group_tasks(used, tally(used))}
    book.figure(
        figures.frontiers(summary, own, condition),
        caption="""Each dot is a group. Each line is one group's frontier (at most 30 to a panel):
        the most reward possible at each complexity. A dotted line is a lower bound, as some
        rewards are unknown. A triangle is above its frontier by more than sampling error.""",
        alt="Mean reward against policy complexity for every group, with the groups' frontiers.",
    )
    low, high = (f"{summary[name].mean():z.3f}" for name in ("gap_min", "gap_max"))
    say(f"""The gap is the frontier's reward at a group's complexity, minus the reward earned. Its
        mean is {low if low == high else f"between {low} and {high}"} per trial.""")
    if not used.q:
        say("""Each group's reward table was estimated from its own trials. If rewards are random,
            luck then looks like opportunity and the gap is overstated. Supply the true table with
            --q or --correct if you can.""")
    if n := (summary["n_unknown"] > 0).sum():
        say(f"""In {_count(n, "group")}, the reward of some action in some state is unknown, as it
            is when never tried. It may be anything from the worst reward seen to the best.""")
    if n := summary["above_frontier"].sum():
        say(f"""{_count(n, "group")} earned more than the frontier allows, beyond sampling error.
            That can happen by chance in up to 1 group in 40. Otherwise the reward table is wrong,
            or a group pools blocks in which the best actions differ.""")


def conditions(result: pd.DataFrame, participant: str | None, condition: str | None) -> None:
    """Show what `compare_conditions` found."""
    if len(result):
        say(f"""Differences between levels of {condition!r}, with {participant!r} as the
            participant. The baseline is the mean in the first level. Complexity and stochasticity
            are in bits; the others are in the file's units.
            Intervals are 95%, and p values are not corrected for multiple comparisons.""")
        table(result.assign(df=result["df"].map("{:.1f}".format)))
    for reason in result.attrs["skipped"]:
        say(reason)
    say("To compare other columns, use --participant and --condition.")


def perseveration(used: Trials) -> bool:
    """Show the test of bias towards frequent actions, and say whether it could be run."""
    try:
        result = frequency_bias(used)
    except ValueError as error:
        say(f"Not tested. {error}")
        return False
    say(f"""Among actions that pay the same, compression favours the one taken more often in other
        states: a positive weight on frequency. A habit of pressing the last key again shows as
        repetition instead. Value and habit only control for what the action has paid, and how often
        it has been taken, in the same state. The weights are log odds, from
        {result.attrs["n_choices"]:,} choices, with each group's rows taken to be in the order
        played.""")
    table(result.drop(columns="df").reset_index())
    if result["df"].iloc[0] == float("inf"):
        say("With fewer than five participants, this describes these people, not a population.")
    return True


def learning_models(used: Trials, reward_range: object, seed: int) -> pd.DataFrame:
    """Fit the default learning models to each participant's choices, and show their ranking."""
    fits = fit(used, rt=None, reward_range=reward_range, seed=seed, progress=False)  # type: ignore[arg-type]
    say("""Learning starts afresh in each group. The models rl and rl_sticky are softmax learners,
        and rlwm_free adds working memory; fixed, capacity and value compress their policies. A
        lower BIC is better, and pxp is the probability that a model is the commonest.""")
    table(compare(fits).astype({"n_parameters": int}).reset_index())
    say("Median parameters (capacity is in nats):")
    parameters = fits.iloc[:, fits.columns.get_loc("at_bound") + 1 :]
    medians = parameters.groupby(fits["model"].to_numpy(), sort=False).median()
    table(medians.T.reset_index(names="parameter"))
    return fits


def groups(summary: pd.DataFrame) -> None:
    """Show the first rows of the summary."""
    table(summary.head(_MOST_ROWS))
    if len(summary) > _MOST_ROWS:
        say(f"These are the first {_MOST_ROWS} groups. All {len(summary):,} are in summary.csv.")


def methods(summary: pd.DataFrame, compared: pd.DataFrame, tested: bool, fitted: bool) -> None:
    """Show a paragraph that describes the analyses that were run, and its references."""
    source = {
        "supplied": "the task's reward table",
        "estimated": "the group's mean reward for each state and action, with untried pairs "
        "bounded by the lowest and highest rewards observed",
    }[summary["q_source"].iloc[0]]
    text = f"""We analysed {summary["n_trials"].sum():,} answered trials in
        {_count(len(summary), "group")}, leaving out {summary["n_missed"].sum():,} with no response,
        using pcutils {version("pcutils")}. Policy complexity was the mutual information between
        states and actions, in bits (Gershman, 2020; Lai & Gershman, 2024), corrected for
        small-sample bias by the jackknife. Its 95% interval used a smoothed jackknife standard
        error, and it was tested against chance by shuffling actions within each group.
        Stochasticity was the entropy of the action given the state. Each group's reward-complexity
        frontier is the solution of a rate-distortion problem (Blahut, 1972), for its observed state
        frequencies and {source}. """
    if len(compared):
        text += "Measures were averaged within participant and condition, and compared by " + {
            "mixed": "linear mixed models with a random intercept for each participant (maximum "
            "likelihood, with Satterthwaite's degrees of freedom and a small-sample correction). ",
            "regression": "linear regression, as each participant had one condition. ",
        }[compared.attrs["model"]]  # fmt: skip
    if tested:
        text += """Bias towards frequent actions was tested by conditional logistic regression on
            choices among equally rewarded actions, controlling for repetition of the last action
            and for each action's history in the current state. """
    if fitted:
        text += """Learning models (Lai & Gershman, 2024) were fitted to each participant's choices
            by maximum likelihood, and compared by BIC and protected exceedance probability
            (Rigoux et al., 2014)."""
    say(text)
    for cited, reference in _REFERENCES.items():
        if cited in text:
            say(reference)
