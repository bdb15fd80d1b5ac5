import base64
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import nbclient
import nbformat
import pytest

from pcutils import cli
from pcutils.report import outputs, run
from tests.learners import learners

NAMES = ["report.html", "summary.csv", "gap.svg", "gap.pdf"]


def results(version):
    return {name: f"{name}, version {version}".encode() for name in NAMES}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if name != outputs.RECORD}


def test_unedited_files_are_replaced_without_a_word(tmp_path, capsys):
    outputs.save(tmp_path, results(1))
    outputs.save(tmp_path, results(2))
    assert visible(tmp_path) == results(2)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", NAMES)
def test_every_edit_is_kept_under_a_name_of_its_own(tmp_path, capsys, name):
    path = tmp_path / name
    first = path.with_stem(f"{path.stem}-kept")
    second = path.with_stem(f"{path.stem}-kept-2")
    outputs.save(tmp_path, results(1))
    path.write_bytes(b"first edit")
    outputs.save(tmp_path, results(2))
    assert capsys.readouterr().out == f"{name} had been edited, so it is kept as {first}\n"
    path.write_bytes(b"second edit")
    outputs.save(tmp_path, results(3))
    edits = {first.name: b"first edit", second.name: b"second edit"}
    assert visible(tmp_path) == results(3) | edits


def test_added_files_are_kept(tmp_path):
    outputs.save(tmp_path, results(1))
    (tmp_path / "notes.txt").write_bytes(b"notes")
    (tmp_path / "fits.csv").write_bytes(b"my fits")
    outputs.save(tmp_path, results(2) | {"fits.csv": b"fits"})
    others = {"notes.txt": b"notes", "fits-kept.csv": b"my fits", "fits.csv": b"fits"}
    assert visible(tmp_path) == results(2) | others


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_a_link_is_kept_and_not_written_through(tmp_path):
    outputs.save(tmp_path, results(1))
    (tmp_path / "gap.pdf").rename(tmp_path / "figure 2.pdf")
    (tmp_path / "gap.pdf").symlink_to("figure 2.pdf")
    outputs.save(tmp_path, results(2))
    assert (tmp_path / "gap-kept.pdf").is_symlink()
    assert (tmp_path / "gap-kept.pdf").read_bytes() == results(1)["gap.pdf"]


def test_a_file_stays_on_record_through_a_run_that_does_not_write_it(tmp_path):
    outputs.save(tmp_path, results(1) | {"fits.csv": b"old"})
    outputs.save(tmp_path, results(2))
    outputs.save(tmp_path, results(3) | {"fits.csv": b"new"})
    assert visible(tmp_path) == results(3) | {"fits.csv": b"new"}


@pytest.mark.parametrize("record", ["", "{", "[1]", "null"])
def test_a_damaged_record_loses_nothing(tmp_path, record):
    outputs.save(tmp_path, results(1))
    (tmp_path / outputs.RECORD).write_text(record)
    outputs.save(tmp_path, results(2))
    assert set(visible(tmp_path).values()) == {*results(1).values(), *results(2).values()}


def test_a_folder_from_before_records_keeps_all_that_may_have_been_edited(tmp_path):
    image = base64.b64encode(b"<svg/>").decode()
    page = f'<h1>Policy compression report</h1><img src="data:image/svg+xml;base64,{image}">'
    (tmp_path / "report.html").write_text(page)
    (tmp_path / "gap.svg").write_bytes(b"<svg/>")  # as in the page
    (tmp_path / "gap.pdf").write_bytes(results(2)["gap.pdf"])  # as it will be
    (tmp_path / "summary.csv").write_bytes(b"perhaps edited")
    outputs.save(tmp_path, results(2))
    outputs.save(tmp_path, results(3))
    kept = {"report-kept.html": page.encode(), "summary-kept.csv": b"perhaps edited"}
    assert visible(tmp_path) == results(3) | kept


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("step", ["write_bytes", "rename"])
@pytest.mark.parametrize("step_is_done", [False, True])
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, error, step, step_is_done
):
    outputs.save(tmp_path, results(1))
    (tmp_path / "summary.csv").write_bytes(b"edited")
    before = contents(tmp_path)
    new = results(2) | {"fits.csv": b"fits"}
    do_step = getattr(Path, step)

    def failing_at(failing_call):
        calls = itertools.count()

        def attempt(*arguments):
            if next(calls) != failing_call:
                return do_step(*arguments)
            if step_is_done:
                do_step(*arguments)
            raise error

        return attempt

    for failing_call in itertools.count():
        monkeypatch.setattr(Path, step, failing_at(failing_call))
        try:
            outputs.save(tmp_path, new)
        except error:
            assert contents(tmp_path) == before
        else:
            break
    assert failing_call > len(new)


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    """Run a notebook of one cell as a report, with temporary folders where the test sees them."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def run_it(code):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook.metadata["kernelspec"] = kernel
        monkeypatch.setattr(run, "notebook_for", lambda options: notebook)
        return run.run({"fit": False}, tmp_path / "out")

    return run_it


SAVE_A_PAGE = """from pathlib import Path
from pcutils.report import outputs
outputs.save(Path("."), {"report.html": b"page"})"""


@pytest.mark.skipif(os.name != "posix", reason="reads POSIX modes")
def test_no_file_is_moved_out_of_a_private_folder(tmp_path, monkeypatch, run_cell):
    # On Windows a file takes its permissions from the folder in which it was made.
    modes = set()
    rename = Path.rename

    def note_mode(source, target):
        modes.add(source.parent.stat().st_mode)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", note_mode)
    run_cell(SAVE_A_PAGE)
    assert modes == {(tmp_path / "out").stat().st_mode}
    assert not list((tmp_path / "temporary").iterdir())


def test_only_the_kernel_is_told_to_be_quiet(monkeypatch, run_cell):
    monkeypatch.delenv("PCUTILS_QUIET", raising=False)
    (notebook,) = run_cell("import os; print(os.environ['PCUTILS_QUIET'])")
    assert nbformat.read(notebook, 4).cells[0].outputs[0].text == "1\n"
    assert "PCUTILS_QUIET" not in os.environ


def test_a_folder_that_cannot_be_removed_does_not_fail_the_run(tmp_path, monkeypatch, run_cell):
    def refuse(path, **_):
        raise PermissionError("The process cannot access the file: another process is using it")

    with monkeypatch.context() as windows:
        windows.setattr(os, "rmdir", refuse)
        run_cell(SAVE_A_PAGE)
    assert (tmp_path / "out" / "report.html").read_bytes() == b"page"


def test_a_kernel_interrupted_as_it_starts_ends_before_its_folder_is_removed(
    tmp_path, monkeypatch, run_cell
):
    kernels = []
    running = []
    rmtree = shutil.rmtree

    def interrupt(client):
        kernels.append(client.km.provisioner.process)
        raise KeyboardInterrupt

    def note_running(folder, **settings):
        running.extend(kernel.poll() is None for kernel in kernels)
        rmtree(folder, **settings)

    monkeypatch.setattr(nbclient.NotebookClient, "start_new_kernel_client", interrupt)
    monkeypatch.setattr(shutil, "rmtree", note_running)
    with pytest.raises(KeyboardInterrupt):
        run_cell("pass")
    assert running == [False]
    assert not list((tmp_path / "temporary").iterdir())


def test_the_command_keeps_edits_and_says_where(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    learners(n_people=2, n_trials=20).to_csv("trials.csv", index=False)
    command = "report trials.csv --state state --action action --reward reward --out out"
    command += " --by participant block"
    assert cli.main(command.split()) == 0
    out = Path("out")
    first_run = visible(out)
    edited = ["summary.csv", "complexity.svg", "report.ipynb"]
    for name in edited:
        (out / name).write_bytes(first_run[name] + b"\n")

    assert cli.main([*command.split(), "--unit", "nats"]) == 0
    said = capsys.readouterr().out
    assert len(visible(out)) == len(first_run) + len(edited)
    assert (out / "summary.csv").read_bytes() != first_run["summary.csv"]
    for name in edited:
        kept = out / name.replace(".", "-kept.")
        assert kept.read_bytes() == first_run[name] + b"\n"
        assert str(kept) in said
