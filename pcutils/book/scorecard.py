"""Set each printed result beside ours, and judge it at the printed precision."""

import math
import os
import re
from collections.abc import Mapping
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display

from pcutils.book.verdicts import STATUSES, Expectations, claimed_range, judge, support
from pcutils.data import results
from pcutils.plotting.display import markdown_table
from pcutils.trials.names import in_words

PAPERS = {"lai2024": "Lai 2024", "liu2025": "Liu 2025"}
VERDICTS = ("matches", "last digit", "differs", "not checkable")

#: What a count of each verdict is followed by: if it is one, and if it is more.
_PHRASES = {
    "matches": ("matches", "match"),
    "last digit": ("is off by one in the last digit", "are off by one in the last digit"),
    "differs": ("differs", "differ"),
    "not checkable": ("can't be checked", "can't be checked"),
}
#: Lets a value that lies exactly halfway round either way, whatever its error as a float.
_HALFWAY_SLACK = 1e-9
#: The build sets this variable: its run is the book's own, and replaces the stored scorecard.
OWN_RUN = "PCUTILS_OWN_RUN"
#: Another processor or release of a package moves a result by less than this share of it.
_SAME_RESULT = 1e-3
_CHANGED = "An edit to the code or the data has changed this."


def verdict(published: str, reproduced: float, tolerance: float | None = None) -> str:
    """Judge our value against a printed one.

    Parameters
    ----------
    published
        The number as printed, or a bound such as ``"<0.001"``.
    reproduced
        Our value, in the same unit.
    tolerance
        For a result of random draws, the largest absolute difference that counts as a match.

    Returns
    -------
    str
        ``"matches"`` if ours rounds to the printed number or respects the bound; ``"last digit"``
        if it rounds to a neighbour of a printed decimal; otherwise ``"differs"``.
    """
    if published[0] in "<>":
        bound = float(published[1:])
        within = reproduced < bound if published[0] == "<" else reproduced > bound
        return "matches" if within else "differs"
    error = abs(reproduced - float(published))
    if tolerance is not None:
        return "matches" if error <= tolerance else "differs"
    error_in_last_digit = error / 10.0 ** _last_place(published)
    if error_in_last_digit <= 0.5 + _HALFWAY_SLACK:
        return "matches"
    if error_in_last_digit < 1.5 and "." in published:
        return "last digit"
    return "differs"


def reason(published: str, reproduced: float) -> str:
    """Say whether a slip in rounding turns our value into a printed one that it doesn't match."""
    if verdict(published, reproduced) == "last digit":
        printed = Decimal(published)
        ours = Decimal(str(float(reproduced)))
        # `x.quantize(y)` rounds x to as many places as y has.
        if ours.quantize(printed, ROUND_DOWN) == printed:
            return "Ours gives the printed value if it is cut short rather than rounded."
        one_more_place = Decimal(1).scaleb(_last_place(published) - 1)
        longer = ours.quantize(one_more_place)
        if longer.quantize(printed, ROUND_HALF_UP) == printed:
            return f"Ours gives the printed value if it is rounded twice, first to {longer}."
    return "No note explains this difference. If the chapter has been edited, look there first."


def _last_place(published: str) -> int:
    """Give the power of ten of a printed number's last digit: -3 for ``"0.250"``."""
    return int(Decimal(published).as_tuple().exponent)


def _stored_rows(chapter: str | None) -> dict[str, dict[str, Any]]:
    """Give what the book's own run of a chapter recorded, by quantity, unless this is that run."""
    if chapter is None or os.environ.get(OWN_RUN):
        return {}
    stored = results.load("scorecard.csv")
    rows = stored[stored["chapter"] == chapter].to_dict("records")
    return {row["quantity"]: row for row in rows}


def anchor(prefix: str, words: str) -> str:
    """Name a place in the built book: a claim, or the reason why a result is not a match."""
    return "-".join(re.findall("[a-z0-9]+", f"{prefix} {words}".lower()))


def tally(verdicts: pd.Series) -> str:
    """Count a column of verdicts, in words."""
    counts = verdicts.value_counts()
    parts = []
    for name, (singular, plural) in _PHRASES.items():
        if name in counts:
            phrase = singular if counts[name] == 1 else plural
            parts.append(f"{counts[name]} {phrase}")
    return in_words(parts)


class Scorecard:
    """One chapter's printed results and conclusions.

    `show` stores them in the notebook's output, where the build gathers them. A chapter writes
    no file, so a run on simulated data can't reach ``data/results``.

    Parameters
    ----------
    chapter
        The name of the chapter's file in ``data/published``, without ``.csv``. Leave it out
        if the chapter checks no printed result.
    """

    def __init__(self, chapter: str | None = None) -> None:
        rows = results.published(chapter).to_dict("records") if chapter else []
        self._printed = {row["quantity"]: row for row in rows}
        if len(self._printed) != len(rows):
            raise ValueError(f"data/published/{chapter}.csv names a quantity twice.")
        self._stored = _stored_rows(chapter)
        self._ours: dict[str, dict[str, Any]] = {}
        self._findings: dict[str, dict[str, Any]] = {}

    def printed(self, quantity: str) -> str:
        """Give a result as the paper prints it."""
        if quantity not in self._printed:
            raise KeyError(f"{quantity!r} is not in this chapter's file in data/published.")
        return self._printed[quantity]["published"]

    def record(self, quantity: str, value: float, note: str = "") -> None:
        """Record our value of a printed quantity, in the paper's unit.

        If the two don't match, `note` says why; without it, `reason` does. Neither applies to a
        value that a reader's edit has changed, so its note gives the book's own value instead.
        """
        published = self.printed(quantity)
        if not math.isfinite(value):
            raise ValueError(f"Our value of {quantity!r} is {value}.")
        tolerance = self._printed[quantity]["tolerance"]
        judged = verdict(published, value, float(tolerance) if tolerance else None)
        if self._is_changed(quantity, value, judged):
            own = self._stored[quantity]["reproduced"]
            note = f"{_CHANGED} The book's own value is {own:.6g}."
        elif judged != "matches" and not note:
            note = reason(published, value)
        if tolerance:
            note = f"Judged within ±{tolerance}. {note}".strip()
        self._ours[quantity] = {
            "reproduced": f"{value:#.7g}",
            "verdict": judged,
            "note": note,
            "cell": _current_cell(),
        }

    def _is_changed(self, quantity: str, value: float, judged: str) -> bool:
        """Say whether a value fails to match the paper in a way that the book's own does not."""
        if judged == "matches" or quantity not in self._stored:
            return False
        own = self._stored[quantity]
        is_close = math.isclose(value, own["reproduced"], rel_tol=_SAME_RESULT)
        return judged != own["verdict"] or not is_close

    def record_test(self, label: str, result: Any, note: str = "") -> None:
        """Record each printed ``"label: name"`` from the attribute `name` of a test's result."""
        attributes = {}
        for quantity in self._printed:
            its_label, _, attribute = quantity.rpartition(": ")
            if its_label == label:
                attributes[quantity] = attribute
        if not attributes:
            raise KeyError(f"No quantity in data/published begins with {label + ': '!r}.")
        for quantity, attribute in attributes.items():
            self.record(quantity, getattr(result, attribute), note)

    def conclude(
        self,
        paper: str,
        claim: str,
        rows: pd.DataFrame,
        expect: Expectations,
        evidence: str,
        label: str = "",
        heading: str = "",
        digits: int = 2,
    ) -> None:
        """Judge a conclusion, and record the verdict for the front page.

        Parameters
        ----------
        paper
            ``"lai2024"`` or ``"liu2025"``, or ``"beyond"`` for a finding of our own.
        claim
            The conclusion, in a short sentence.
        rows, expect
            As for `judge`. The first effect in `expect` is the one recorded.
        evidence
            A sentence with the numbers behind the verdict.
        label
            What that first effect measures, with its unit, if its name is not clear alone.
        heading
            The heading of the chapter's section that shows the result.
        digits
            The number of decimals with which the chapter writes that first effect.
        """
        sides = support(rows, expect)
        effect = next(iter(expect))
        primary = rows[rows["effect"] == effect].iloc[0]
        claimed_from, claimed_to = claimed_range(expect[effect])
        self._findings[claim] = {
            "paper": paper,
            "claim": claim,
            "status": judge(rows, expect),
            "evidence": " ".join(evidence.split()),
            "effect": label or effect,
            # Rounded here and never again, so that every page writes the same digits.
            **{name: f"{primary[name]:z.{digits}f}" for name in ("estimate", "low", "high")},
            "claimed_from": f"{claimed_from:g}",
            "claimed_to": f"{claimed_to:g}",
            "supporting": str((sides > 0).sum()),
            "analyses": str(len(sides)),
            "heading": heading,
            "cell": _current_cell(),
        }

    def show(self) -> None:
        """Show the conclusions and the count of verdicts, and list the results that differ."""
        rows = [self._row(quantity) for quantity in self._printed]
        for finding in self._findings.values():
            display(Markdown(_describe_finding(finding)), metadata={"findings": [finding]})
        if rows:
            _show_rows(rows)

    def _row(self, quantity: str) -> dict[str, Any]:
        """Give a quantity's row of the scorecard: what is printed, and then what we found."""
        printed = self._printed[quantity]
        if printed["unchecked"]:
            ours = {"reproduced": "", "verdict": "not checkable", "note": printed["unchecked"]}
            ours["cell"] = _current_cell()
        elif quantity in self._ours:
            ours = self._ours[quantity]
        else:
            raise ValueError(f"The printed result {quantity!r} has no recorded value.")
        return {key: printed[key] for key in ("paper", "where", "quantity", "published")} | ours


def _describe_finding(finding: dict[str, Any]) -> str:
    """Give a paragraph of Markdown with a claim, its verdict and its evidence."""
    status = STATUSES[finding["status"]]
    return f"**“{finding['claim']}”** *{status}* {describe_evidence(finding)}"


def describe_evidence(finding: Mapping[str, Any]) -> str:
    """Give a finding's evidence, with the count of supporting analyses if there are several."""
    text = finding["evidence"]
    if finding["analyses"] != "1":
        text += f" ({finding['supporting']} of {finding['analyses']} analyses support it.)"
    return text


def _show_rows(rows: list[dict[str, Any]]) -> None:
    """Show the count of verdicts, and a table of the results that differ."""
    results_table = pd.DataFrame(rows)
    count = f"Of the printed results that this chapter covers, {tally(results_table['verdict'])}."
    n_changed = results_table["note"].str.contains(_CHANGED, regex=False).sum()
    if n_changed:
        count += (
            f" **This run is not the book's own:** an edit has changed {n_changed} of the results"
            " that don't match. Such a change is no fault of the paper."
        )
    display(Markdown(count), metadata={"scorecard": rows})

    columns = ["quantity", "published", "reproduced", "note"]
    differing = results_table.loc[results_table["verdict"] == "differs", columns]
    if differing.empty:
        return
    differing["reproduced"] = [f"{float(value):.6g}" for value in differing["reproduced"]]
    display(Markdown(markdown_table(differing.rename(columns=str.capitalize))))


def _current_cell() -> int | None:
    """Give the running cell's execution count, from which the build finds its section."""
    shell = get_ipython()
    return None if shell is None else shell.displayhook.prompt_count
