import contextlib
import csv
import json
import os
import re
import shlex
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import pcutils
from pcutils import check_trials, cli, compare_conditions, read_trials, summarize
from pcutils.jit.notice import NOTICE
from pcutils.models.fitting import individuals
from pcutils.report import inputs, outputs, run
from tests.learners import learners

MAIN = "import sys, pcutils.cli; sys.exit(pcutils.cli.main())"
ROLES = ["--state", "cue", "--action", "key", "--reward", "outcome"]
PEOPLE = ["=1+1", "<script>alert(1)</script>", "007", "Zoë", "@x", "-2"]


@pytest.fixture(autouse=True)
def keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)


def experiment(seed=0):
    rng = np.random.default_rng(seed)
    levels = {"Subject": PEOPLE, "pace": [r"$\fast$", "slow"], "trial": range(45)}
    trials = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    cue = rng.integers(3, size=len(trials))
    knows = rng.random(len(trials)) < np.where(trials["pace"] == "slow", 0.8, 0.3)
    key = np.where(knows, cue, rng.integers(3, size=len(trials)))
    return trials.assign(
        cue=np.array(['<img src="cat.png">', "dog", "owl"])[cue],
        key=np.where(trials["trial"] == 9, -1, key),
        answer=cue,
        outcome=np.where(key == cue, "win", "lose"),
        time=rng.uniform(0.3, 0.9, len(trials)).round(3),
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Run the whole command once, for a user with a broken kernel and an edited notebook."""
    home = tmp_path_factory.mktemp("a {user}'s home")
    experiment().to_csv(home / "trials.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    kernel = home / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True)
    spec = {"argv": [str(home / "gone")], "display_name": "Broken", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    (home / "out").mkdir()
    (home / "out" / "report.ipynb").write_text("my work")
    options = (
        "--by pace subject --missed -1 --rewards win=1 lose=0 --rt time --correct answer --fit"
    )
    command = [sys.executable, "-c", MAIN]
    command += [
        "report",
        "trials.csv",
        *ROLES,
        *options.split(),
        "--where",
        "trial>0",
        "--out",
        "out",
    ]
    environment = os.environ | {"JUPYTER_PATH": str(home / "jupyter")}
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return home / "out"


def test_the_summary_is_the_librarys_and_holds_no_formula(report):
    written = pd.read_csv(report / "summary.csv", dtype={"Subject": str, "gap_note": str})
    expected = summarize(
        *(experiment(), "cue", "key", "outcome", ["pace", "Subject"], -1),
        **{"rt": "time", "correct": "answer", "rewards": {"win": 1, "lose": 0}, "where": "trial>0"},
    )
    written = written.fillna({"gap_note": ""})
    pd.testing.assert_frame_equal(written.iloc[:, 2:], expected.iloc[:, 2:], check_dtype=False)
    assert set(written["Subject"]) == {"'=1+1", "'@x", *PEOPLE[1:4], "-2"}


def test_the_page_is_complete_self_contained_and_inert(report):
    page = " ".join((report / "report.html").read_text("utf-8").split())
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page
    addresses = re.findall(r'<[^>]*(?:src|href)="([^"]*)', page)
    assert len(addresses) == 6 and all(address.startswith("data:") for address in addresses)
    assert str(report.parent) not in page
    for words in [
        "516 answered trials in 12 runs, leaving out 12",
        "filtered out by trial &gt; 0",
        "Complexity differs with pace",
        "rlwm_free",
        "Rigoux, L.",
        "Its rewards came from the task as given",
    ]:
        assert words in page


def test_an_edited_notebook_is_kept_and_an_unedited_one_is_replaced(report, tmp_path):
    names = {*outputs.NAMES, outputs.RECORD, "report.ipynb", "report-2.ipynb"}
    converged = "did not converge" not in (report / "report.html").read_text("utf-8")
    assert {path.name for path in report.iterdir()} == names - {"population.csv" * (not converged)}
    assert (report / "report.ipynb").read_text() == "my work"
    run.check_folder(report, [], fit=True)
    notebook = nbformat.read(report / "report-2.ipynb", 4)
    nbformat.write(notebook, tmp_path / "report.ipynb")
    assert run._free_name(tmp_path).name == "report.ipynb"
    notebook.cells[-1].source += "\nsummary.describe()"
    nbformat.write(notebook, tmp_path / "report.ipynb")
    assert run._free_name(tmp_path).name == "report-2.ipynb"


def test_the_fits_and_figures_are_saved(report):
    fits = pd.read_csv(report / "fits.csv")
    assert fits.groupby("model")["participant"].nunique().tolist() == [6] * 6
    assert fits.query("model == 'rl'")[["beta", "alpha"]].notna().all(axis=None)
    for name in outputs.FIGURES:
        drawing = (report / f"{name}.svg").read_text("utf-8")
        assert "<path" in drawing and "<image" not in drawing and "<script" not in drawing
        assert (report / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def options_for(tmp_path, table, options):
    table.to_csv(tmp_path / "trials.csv", index=False)
    words = ["report", str(tmp_path / "trials.csv"), *shlex.split(options), "--out", "unused"]
    parsed = vars(cli._parser().parse_args(words))
    del parsed["out"]
    return inputs.notebook_options(parsed)


@pytest.fixture
def page_for(tmp_path, monkeypatch):
    """Run the notebook's code as a user would, and give the text of the page that it writes."""
    monkeypatch.chdir(tmp_path)

    def write(table, options):
        notebook = run.notebook_for(options_for(tmp_path, table, options))
        exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), {})
        page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
        text = " ".join(page.main.text.split())
        assert not re.search(r"\b(nan|NaN|None)\b", text)
        return text

    return write


PLAIN = "--state state --action action --reward reward"


@pytest.mark.parametrize("better, sign", [("control", -1), ("patient", 1)])
def test_the_findings_follow_the_data_in_a_mixed_design(page_for, better, sign):
    groups = {
        name: learners(
            [np.eye(3), np.eye(3)[:2]], n_people=10, beta=2 + 4 * (name == better), seed=i
        )
        for i, name in enumerate(["control", "patient"])
    }
    table = (
        pd.concat(groups, names=["group"]).reset_index("group").rename(columns={"block": "load"})
    )
    table["participant"] = table["group"] + table["participant"].astype(str)
    options = "--by participant --condition group load --estimator hutter --unit nats"
    found = page_for(table, f"{PLAIN} {options}").partition("What was read")[0]
    tests = compare_conditions(
        table, by="participant", conditions=["group", "load"], estimator="hutter", unit="nats"
    )
    difference = tests.set_index(["measure", "term"]).loc["complexity", "group: patient - control"]
    assert f"{abs(difference['difference']):.3f} nats higher for {better} than" in found
    assert np.sign(difference["difference"]) == sign and "interaction" in found


@pytest.mark.parametrize(
    "change, options, words",
    [
        (lambda t: t, "", "Not compared"),
        (lambda t: t.assign(state=1), "--by participant block", "only one state"),
        (lambda t: t.assign(reward=1), "--by participant block", "Compared within"),
        (
            lambda t: t.query("participant == 1"),
            "--by participant block",
            "Not compared. Fewer than two",
        ),
        (lambda t: t.sort_values("state"), "--by participant", "Not drawn"),
        (
            lambda t: t.assign(action=t.action.where(t.participant > 1)),
            "--by participant block",
            "Missed trials: 120",
        ),
        (
            lambda t: t.assign(reward=t.reward.where(t.trial > 1)),
            "--rewards empty=nan",
            "with no reward",
        ),
    ],
)
def test_awkward_designs_still_give_a_page(page_for, change, options, words):
    assert words in page_for(change(learners()), f"{PLAIN} {options}")


@pytest.fixture
def quick_fits(monkeypatch):
    monkeypatch.setattr(individuals, "DEFAULT_MODELS", ("rl", "rl_sticky"))


def test_the_population_is_estimated_by_group(page_for, quick_fits, tmp_path):
    groups = {
        code: learners(n_people=10, beta=beta, seed=code) for code, beta in [(1, 2.5), (2, 6.0)]
    }
    table = pd.concat(groups, names=["my group"]).reset_index("my group")
    table["participant"] += 100 * table["my group"]
    page = page_for(table, f"{PLAIN} --by participant block 'my group' --fit")
    shown = re.search(r"beta my group: 2 (\S+) (\S+) (\S+)", page)
    assert 0 < float(shown[2]) < 6 - 2.5 < float(shown[3])
    assert "The baseline is the median person in my group 1, and" in page
    assert pd.read_csv(tmp_path / "population.csv")["term"].nunique() == 2
    check = pd.read_csv(tmp_path / "check.csv").query("measure == 'reward'")
    np.testing.assert_allclose(check["data"], table.groupby("my group")["reward"].mean())


def test_the_page_says_why_a_check_or_a_population_is_missing(page_for, quick_fits):
    table = learners([np.eye(3), np.eye(3)[::-1]]).assign(block=1).drop(columns="trial")
    page = page_for(table, f"{PLAIN} --by participant --fit")
    assert "Not checked. Rewards drift" in page and "Not estimated. There are too few" in page


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_an_unconverged_population_shows_no_estimate(page_for, quick_fits, monkeypatch, tmp_path):
    whole = pcutils.fit_population

    def short(*arguments, max_iterations, **keywords):
        assert max_iterations == 20_000  # A chaotic model must not hold up the page.
        return whole(*arguments, max_iterations=20, **keywords)

    monkeypatch.setattr(pcutils, "fit_population", short)
    page = page_for(learners(n_people=6), f"{PLAIN} --by participant block --fit")
    assert "did not converge" in page and "baseline" not in page
    assert not (tmp_path / "population.csv").exists()


def shown_on_a_terminal(folder, trials, *options):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    trials.to_csv(folder / "trials.csv", index=False)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-c", MAIN, "report", "trials.csv", *PLAIN.split()]
    command += ["--by", "participant", "block", "--out", "out", *options]
    shown = b""
    with subprocess.Popen(command, cwd=folder, stderr=terminal) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
            while text := stream.read(4096):
                shown += text
    assert process.returncode == 0
    return shown.decode()


def test_a_terminal_shows_the_kernels_progress(tmp_path):
    shown = shown_on_a_terminal(tmp_path, learners(n_people=2, n_trials=20), "--fit")
    assert "Fitting" in shown and "Simulating" in shown
    assert "Fitting:" not in (tmp_path / "out" / "report.ipynb").read_text("utf-8")


def test_a_mean_is_not_said_to_cover_someone_who_never_answered(page_for):
    table = learners(n_people=3)
    is_absent = table["participant"] == table["participant"].iloc[0]
    table.loc[is_absent, ["action", "reward"]] = ["miss", 0]
    text = page_for(table, f"{PLAIN} --by participant block --missed miss")
    assert "Across 2 participants, mean" in text


def test_a_terminal_is_told_of_compiling_without_fits_too(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PCUTILS_QUIET", raising=False)
    large_task = learners([np.tile(np.eye(4), (30, 1))], n_people=2, n_trials=2000)
    assert NOTICE in shown_on_a_terminal(tmp_path, large_task)
    assert NOTICE not in (tmp_path / "out" / "report.ipynb").read_text("utf-8")


def test_a_kernel_with_worker_processes_stops_quietly(tmp_path, monkeypatch, capfd):
    # The sleeper stands for a worker that is still starting, which SIGINT would give a traceback.
    cell = """import subprocess, sys
from joblib import Parallel, delayed
sleeper = [sys.executable, "-uc", "import time; print(); time.sleep(60)"]
subprocess.Popen(sleeper, stdout=subprocess.PIPE).stdout.readline()
Parallel(2)(map(delayed(abs), range(4)))"""
    notebook = run.notebook_for(options := options_for(tmp_path, learners(), PLAIN))
    notebook.cells = [nbformat.v4.new_code_cell(cell)]
    monkeypatch.setattr(run, "notebook_for", lambda options: notebook)
    written = run.run(options, tmp_path / "out")
    assert "[0, 1, 2, 3]" in written[-1].read_text("utf-8") and capfd.readouterr().err == ""


def test_a_failed_run_leaves_earlier_results(tmp_path):
    options = options_for(tmp_path, learners(), PLAIN)
    (tmp_path / "trials.csv").unlink()
    (tmp_path / "summary.csv").write_text("earlier")
    with pytest.raises(RuntimeError, match="FileNotFoundError"):
        run.run(options, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


GOOD = "--missed --rewards win=1 lose=0"


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("trials.csv", "--rewards win=1 lose=0", "say --missed -1"),
        ("trials.csv", "--missed", "--rewards"),
        ("trials.csv", f"{GOOD} --by person", "No column 'person'. The columns are 'Subject'"),
        ("trials.csv", f"{GOOD} --q absent.csv", "absent.csv"),
        ("summary.csv", GOOD, "overwrite its input"),
        ("report.html", GOOD, "overwrite its input"),
    ],
)
def test_bad_input_stops_before_anything_is_written(tmp_path, capsys, name, options, message):
    experiment().to_csv(path := tmp_path / name, index=False)
    before = path.read_bytes()
    assert cli.main(["report", str(path), *ROLES, *options.split(), "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("name", ["summary.csv", "fits.csv", "gap.svg", "conditions.pdf"])
def test_another_programs_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("participant,model,response\n")
    with pytest.raises(ValueError, match="not as a report left it"):
        run.check_folder(tmp_path, [], fit=True)
    with pytest.raises(ValueError, match="not as a report left it"):
        outputs.save(tmp_path, {"report.html": b"", name: b""})
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_every_example_in_the_help_parses():
    examples = re.findall(r"pcutils (report .*)", cli._EXAMPLES.replace("\\\n", ""))
    assert [cli._parser().parse_args(shlex.split(e)).out.name for e in examples] == ["results"] * 4


@pytest.mark.parametrize("label", ["=A1", "+1+1", "-1+A1", "@SUM(1)", "\t=A1"])
def test_formulas_are_defused_in_cells_and_headers(label):
    text = outputs.inert_csv(pd.DataFrame({label: [label], "gap": [-0.5]})).decode()
    rows = list(csv.reader(text.splitlines()))
    assert rows == [[f"'{label}", "gap"], [f"'{label}", "-0.5"]]


@pytest.mark.parametrize(
    "by, groups, participant, conditions",
    [
        ([], ["source_file"], ["source_file"], []),
        (["pace"], ["source_file", "pace"], ["source_file"], ["pace"]),
        (["pace", "subject"], ["pace", "Subject"], ["Subject"], ["pace"]),
    ],
)
def test_files_are_never_pooled(tmp_path, by, groups, participant, conditions):
    for i, (_, own) in enumerate(experiment().groupby("Subject")):
        (tmp_path / str(i)).mkdir()
        own.rename(columns=str.upper if i else str).to_csv(tmp_path / str(i) / "events.csv")
    table = read_trials(sorted(tmp_path.glob("*/*.csv")))
    assert len(table) == 540 and table["source_file"].nunique() == 6
    trials = check_trials(table, "cue", "key", None, by, -1)
    assert (list(trials.runs), trials.participant) == (groups, participant)
    assert inputs.default_conditions(trials) == conditions


def test_each_file_has_its_own_decimal_mark(tmp_path):
    for name, time in ("a", "0,5"), ("b", "1.250"):
        (tmp_path / name).write_text(f"state;action;rt\nx;f;{time}\ny;j;{time}\n")
    trials = read_trials(sorted(tmp_path.iterdir()))
    assert summarize(trials, reward=None, by="source_file", rt="rt")["rt"].tolist() == [0.5, 1.25]


def test_a_copy_of_a_file_is_not_counted_twice(tmp_path):
    for name in "a.csv", "a (1).csv":
        experiment().to_csv(tmp_path / name)
    with pytest.raises(ValueError, match="would count twice"):
        read_trials(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    "by, participant, condition",
    [
        ("subno ns block", "subno", "ns"),
        ("block sub", "sub", "block"),
        ("block condition", None, "condition"),
        ("session name", "name", "session"),
        ("subtask ID", "ID", "subtask"),
        ("seconds who_subj load", "who_subj", "load"),
    ],
)
def test_who_and_what_is_compared(by, participant, condition):
    table = pd.DataFrame(1, [0], ["state", "action", "reward", *by.split()])
    trials = check_trials(table, by=by.split())
    assert trials.participant == ([participant] if participant else [])
    assert inputs.default_conditions(trials) == [condition]
