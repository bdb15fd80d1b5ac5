"""The ``pcutils`` command."""

import argparse
import logging
import math
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

_EXAMPLES = """\
examples:
  one row for each participant and condition, where -1 marks a miss:
    pcutils report trials.csv --state stimulus --action key --reward points \\
        --by participant condition --missed -1 --out results

  a PsychoPy file for each participant, learning phase only, with response times:
    pcutils report data/*.csv --state image --action resp.keys --reward resp.corr \\
        --rt resp.rt --missed None --where "phase == learning" --out results

  patients and controls by set size, with several blocks of each size:
    pcutils report trials.csv --state picture --action key --reward points \\
        --correct answer --by participant block --condition group set_size --out results

  rewards written as words, a known correct action, and the learning models:
    pcutils report trials.xlsx --state cue --action response --reward feedback \\
        --rewards correct=1 wrong=0 --correct answer --by subject block --fit --out results
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status: 2 for bad input, 1 for any other failure."""
    options = vars(_parser().parse_args(arguments))
    out = options.pop("out")
    # Leave by an exception, so that the kernel is stopped and unfinished files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from pcutils.report.outputs import NAMES
        from pcutils.report.run import check_folder, run

        parameters = _checked(options)
        check_folder(
            out, [*parameters["files"], *filter(None, [parameters["q_file"]])], parameters["fit"]
        )
        written = run(parameters, out)
    except (ValueError, OSError, RuntimeError) as error:
        print(f"pcutils: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RuntimeError) else 2
    except KeyboardInterrupt:
        logging.getLogger("asyncio").disabled = True  # It would log the abandoned cell's traceback.
        print("pcutils: interrupted. Earlier results are unchanged.", file=sys.stderr)
        return 130
    page = out / "report.html"
    print(f"Wrote {page}, with", ", ".join(path.name for path in written if path != page))
    present = [name for name in NAMES if (out / name).exists()]
    stale = [name for name in present if out / name not in written]
    if stale:
        print("Left as they were, and not from this run:", ", ".join(stale))
    if written[-1].name != "report.ipynb":
        print(f"{out / 'report.ipynb'} has been edited, so it was left as it is.")
    return 0


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Give the notebook's parameters, having read the trials once so that bad input stops here."""
    from pcutils import check_trials, read_trials
    from pcutils.report.inputs import default_conditions, default_predictors, default_state
    from pcutils.trials.counts import tally
    from pcutils.trials.filters import parse
    from pcutils.trials.names import several

    if options["seed"] < 0:
        raise ValueError("--seed must be 0 or more.")
    if not math.isfinite(options["miss_reward"]):
        raise ValueError("--miss-reward must be a number.")
    if options["reward_range"] and not options["fit"]:
        raise ValueError("--reward-range applies only to --fit.")
    if options["q_file"] and options["q"]:
        raise ValueError("Give --q or --q-columns, not both.")
    files = [str(path.resolve()) for path in options.pop("files")]
    q_file = options["q_file"] and str(options["q_file"].resolve())
    roles = ["state", "action", "reward", "rt", "correct", "q", "participant", "conditions", "by"]
    names = [name for role in roles for name in several(options[role])]
    names += [rule.column for rule in parse(options["where"])]
    opening = {name: options.pop(name) for name in ("sep", "encoding", "sheet")}
    opening["header"] = list(dict.fromkeys(names))
    table = read_trials(files, **opening)

    settings = ("fit", "estimator", "unit", "miss_reward", "seed")
    analysis = {name: options.pop(name) for name in settings}
    del options["command"], options["q_file"]
    if options["state"] is None:
        options["state"] = default_state(table, names)
    options["rewards"] = dict(options["rewards"]) or None
    reading = {name: value for name, value in options.items() if value is not None}
    task = {"q": read_trials(q_file)} if q_file else {}
    trials = check_trials(table, **reading | task)

    # Whatever an analysis would ask is asked now, before the notebook starts.
    trials.require_participant()
    if trials.participant and set(trials.participant) <= set(trials.conditions):
        raise ValueError("The participant and the condition must be different columns.")
    tally(trials.by_condition)
    if analysis["fit"]:
        from pcutils.trials.learning import learning_trials
        from pcutils.trials.sessions import to_sessions

        to_sessions(learning_trials(trials, rt=None))
    print(f"Read {trials.design}.", flush=True)

    conditions = trials.conditions if options["conditions"] else default_conditions(trials)
    analysis["conditions"] = conditions
    analysis["n_conditions"] = len(trials.by_condition.runs[conditions].drop_duplicates())
    analysis["predictors"] = default_predictors(trials)
    analysis["n_people"] = trials.person.max() + 1
    return {"files": files, "opening": opening, "q_file": q_file, "reading": reading, **analysis}


def _meaning(text: str) -> tuple[str, float]:
    word, equals, number = text.rpartition("=")
    try:
        return "" if word == "empty" else word, float(number if equals else "")
    except ValueError:
        raise argparse.ArgumentTypeError(f"write WORD=NUMBER, not {text!r}") from None


def _count(text: str) -> int | str:
    return int(text) if text.isdigit() else text


class _RewardRange(argparse.Action):
    def __call__(self, parser: Any, options: Any, words: Any, option: Any = None) -> None:
        try:
            options.reward_range = "block" if words == ["block"] else list(map(float, words))
        except ValueError:
            parser.error("--reward-range takes two numbers, or the word block")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pcutils", description="Policy compression analyses.")
    parser.add_argument("--version", action="version", version=version("pcutils"))
    report = parser.add_subparsers(dest="command", required=True).add_parser(
        "report",
        help="analyse your own trials",
        usage="%(prog)s FILE ... --state COLUMN --action COLUMN --reward COLUMN --out DIR ...",
        description="Analyse a table with one row per trial. Writes report.html, its figures,\n"
        "summary.csv and report.ipynb, a notebook that you can edit and run again.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    column: dict[str, Any] = {"metavar": "COLUMN"}
    values: dict[str, Any] = {"metavar": "VALUE", "nargs": "*", "action": "extend"}
    columns = values | column
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}

    add = report.add_argument_group("required").add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="text tables, workbooks and the like")
    add("--state", **columns, help="the stimulus or situation; with no value, there is only one")
    add("--action", **column, required=True, help="the response")
    add("--reward", **column, required=True, help="what the response earned")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")

    add = report.add_argument_group("the analysis").add_argument
    add("--by", **column, **several, help="what makes a run, in which learning starts afresh")
    add("--participant", **column, nargs="+", help="who played; default: a --by column so named")
    add(
        "--condition",
        **column,
        dest="conditions",
        nargs="+",
        action="extend",
        help="the factors to compare, which don't restart learning; default: from --by",
    )
    add("--rt", **column, help="response times, in any unit")
    add(
        "--correct",
        **column,
        help="the correct action, if the expected reward depends on nothing else",
    )
    add("--q", metavar="FILE", dest="q_file", type=Path, help="rewards: states by actions")
    add("--q-columns", **column, dest="q", nargs="+", help="or each action's expected reward")
    add("--estimator", choices=["jackknife", "plugin", "hutter"], default="jackknife")
    add("--unit", choices=["bits", "nats"], default="bits")
    add("--miss-reward", metavar="X", type=float, default=0, help="what a miss earns (default: 0)")
    add("--fit", action="store_true", help="also fit, compare and check the learning models")
    add(
        "--reward-range",
        metavar="X",
        nargs="+",
        action=_RewardRange,
        help="for --fit: the two rewards that count as 0 and 1, or 'block' to scale each block",
    )
    add("--seed", type=int, default=0, help="seeds the shuffles and the fits (default: 0)")

    add = report.add_argument_group("what the cells mean").add_argument
    add("--missed", **values, help="actions that mark a miss; with no value, there are none")
    add("--no-state", **values, help="states that mark a row as no trial; likewise")
    add(
        "--rewards",
        metavar="WORD=NUMBER",
        type=_meaning,
        **several,
        help="what text rewards are worth; the word 'empty' stands for an empty cell",
    )
    add(
        "--where",
        metavar="FILTER",
        action="append",
        help="keep rows that pass, as in 'phase == learning' or 'trial > 10'; can be repeated",
    )

    add = report.add_argument_group("only if the command asks, or labels look wrong").add_argument
    add("--order", **columns, help="what to sort by; with no value, each row is the next trial")
    add("--pool", **columns, help="columns across whose levels a run carries on")
    add("--within", **columns, help="groups or sites, of which one person can be in several")
    add("--real", **columns, help="columns in which NA, -999 and the like are real values")
    add("--actions", **values, help="the real choices; any other response is a miss")
    add("--n-actions", metavar="N", type=_count, help="the actions on offer: a number or a column")
    add("--sep", help="the separator: one character, 'tab', or 'space' for runs of spaces")
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    add("--similar", choices=["same", "different"], help="what labels such as f and F are")
    add("--encoding", help="the text encoding, such as shift_jis")
    add("--sheet", help="the sheet of a workbook")
    return parser
