"""The ``pcutils`` command."""

import argparse
import contextlib
import logging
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

# What an option takes, as keywords of `add_argument`. The last two may be given with no value,
# which says that there are none, and may be repeated.
_COLUMN: dict[str, Any] = {"metavar": "COLUMN"}
_ANY_COLUMNS: dict[str, Any] = {"metavar": "COLUMN", "nargs": "*", "action": "extend"}
_ANY_VALUES: dict[str, Any] = {"metavar": "VALUE", "nargs": "*", "action": "extend"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status: 2 for bad input, 1 for any other failure."""
    options = vars(_parser().parse_args(arguments))
    out = options.pop("out")
    # Leave by an exception, so that the kernel is stopped and unfinished files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        written = _report(options, out)
    except (ValueError, OSError, RuntimeError) as error:
        print(f"pcutils: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RuntimeError) else 2
    except KeyboardInterrupt:
        logging.getLogger("asyncio").disabled = True  # It would log the abandoned cell's traceback.
        print("pcutils: interrupted. Earlier results are unchanged.", file=sys.stderr)
        return 130  # as a shell gives for Ctrl-C
    _say_what_was_written(written, out)
    return 0


def _report(options: dict[str, Any], out: Path) -> list[Path]:
    """Check the input and the folder, write the report, and list its files."""
    # The library is slow to import, and --help has no need of it.
    from pcutils.report import inputs, run

    checked = inputs.notebook_options(options)
    input_files = list(checked["files"])
    if checked["q_file"]:
        input_files.append(checked["q_file"])
    run.check_folder(out, input_files, checked["fit"])
    return run.run(checked, out)


def _say_what_was_written(written: list[Path], out: Path) -> None:
    """List the new files, of which the notebook is last, and any that an earlier run left."""
    from pcutils.report.outputs import NAMES

    page = out / "report.html"
    others = [path.name for path in written if path != page]
    print(f"Wrote {page}, with", ", ".join(others))
    present = [name for name in NAMES if (out / name).exists()]
    stale = [name for name in present if out / name not in written]
    if stale:
        print("Left as they were, and not from this run:", ", ".join(stale))
    if written[-1].name != "report.ipynb":
        print(f"{out / 'report.ipynb'} has been edited, so it was left as it is.")


def _parser() -> argparse.ArgumentParser:
    """Define the options. Those that `report.inputs` doesn't pick out go to `check_trials`."""
    parser = argparse.ArgumentParser(prog="pcutils", description="Policy compression analyses.")
    parser.add_argument("--version", action="version", version=version("pcutils"))
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser(
        "report",
        help="analyse your own trials",
        usage="%(prog)s FILE ... --state COLUMN --action COLUMN --reward COLUMN --out DIR ...",
        description="Analyse a table with one row per trial. Writes report.html, its figures,\n"
        "summary.csv and report.ipynb, a notebook that you can edit and run again.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_required_options(report)
    _add_analysis_options(report)
    _add_cell_options(report)
    _add_rare_options(report)
    return parser


def _add_required_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument_group("required").add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="text tables, workbooks and the like")
    add(
        "--state",
        **_ANY_COLUMNS,
        help="the stimulus or situation; with no value, there is only one",
    )
    add("--action", **_COLUMN, required=True, help="the response")
    add("--reward", **_COLUMN, required=True, help="what the response earned")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")


def _add_analysis_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument_group("the analysis").add_argument
    add(
        "--by",
        **_COLUMN,
        nargs="+",
        action="extend",
        default=[],
        help="what makes a run, in which learning starts afresh",
    )
    add("--participant", **_COLUMN, nargs="+", help="who played; default: a --by column so named")
    add(
        "--condition",
        **_COLUMN,
        dest="conditions",
        nargs="+",
        action="extend",
        help="the factors to compare, which don't restart learning; default: from --by",
    )
    add("--rt", **_COLUMN, help="response times, in any unit")
    add(
        "--correct",
        **_COLUMN,
        help="the correct action, if the expected reward depends on nothing else",
    )
    add("--q", metavar="FILE", dest="q_file", type=Path, help="rewards: states by actions")
    add("--q-columns", **_COLUMN, dest="q", nargs="+", help="or each action's expected reward")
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


def _add_cell_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument_group("what the cells mean").add_argument
    add("--missed", **_ANY_VALUES, help="actions that mark a miss; with no value, there are none")
    add("--no-state", **_ANY_VALUES, help="states that mark a row as no trial; likewise")
    add(
        "--rewards",
        metavar="WORD=NUMBER",
        type=_word_and_reward,
        nargs="+",
        action="extend",
        default=[],
        help="what text rewards are worth; the word 'empty' stands for an empty cell",
    )
    add(
        "--where",
        metavar="FILTER",
        action="append",
        help="keep rows that pass, as in 'phase == learning' or 'trial > 10'; can be repeated",
    )


def _add_rare_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument_group("only if the command asks, or labels look wrong").add_argument
    add(
        "--order", **_ANY_COLUMNS, help="what to sort by; with no value, each row is the next trial"
    )
    add("--pool", **_ANY_COLUMNS, help="columns across whose levels a run carries on")
    add("--within", **_ANY_COLUMNS, help="groups or sites, of which one person can be in several")
    add("--real", **_ANY_COLUMNS, help="columns in which NA, -999 and the like are real values")
    add("--actions", **_ANY_VALUES, help="the real choices; any other response is a miss")
    add(
        "--n-actions",
        metavar="N",
        type=_number_or_column,
        help="the actions on offer: a number or a column",
    )
    add("--sep", help="the separator: one character, 'tab', or 'space' for runs of spaces")
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    add("--similar", choices=["same", "different"], help="what labels such as f and F are")
    add("--encoding", help="the text encoding, such as shift_jis")
    add("--sheet", help="the sheet of a workbook")


def _word_and_reward(text: str) -> tuple[str, float]:
    """Parse one value of ``--rewards``, such as ``win=1``."""
    word, equals_sign, number = text.rpartition("=")
    if word == "empty":
        word = ""
    if equals_sign:
        with contextlib.suppress(ValueError):
            return word, float(number)
    raise argparse.ArgumentTypeError(f"write WORD=NUMBER, not {text!r}")


def _number_or_column(text: str) -> int | str:
    return int(text) if text.isdigit() else text


class _RewardRange(argparse.Action):
    """Parses ``--reward-range``, which is either numbers or the word block."""

    def __call__(self, parser: Any, options: Any, words: Any, option: Any = None) -> None:
        if words == ["block"]:
            options.reward_range = "block"
            return
        try:
            options.reward_range = [float(word) for word in words]
        except ValueError:
            parser.error("--reward-range takes two numbers, or the word block")
