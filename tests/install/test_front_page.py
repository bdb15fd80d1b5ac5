"""The front page's "Run it yourself", followed word for word, ends in a running chapter."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.install.outputs import assert_every_cell_ran, assert_its_words_hold
from tests.website.conftest import PATIENCE
from tools import browser, repository
from tools.files import ROOT

pytestmark = pytest.mark.xdist_group("front page")

SERVER = "http://127.0.0.1"
#: Tests may run as root, open their own browser, and make no outside request.
LAB_SETTINGS = {
    "ServerApp": {"ip": "127.0.0.1", "allow_root": True},
    "LabApp": {
        "open_browser": False,
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
    },
}


def instructions():
    page = (ROOT / "book" / "index.md").read_text("utf-8")
    _, section = page.split("## Run it yourself")
    return section.replace("{{ install }}", repository.install())


@pytest.fixture
def source(tmp_path):
    """A copy of the book's source, without whatever Git ignores."""
    command = [sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    [archive] = tmp_path.glob("*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "source", filter="data")
    [copy] = (tmp_path / "source").iterdir()
    return copy


@pytest.fixture
def terminal(variables, tmp_path):
    """The variables of a terminal that has this Python, and no environment's programs."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    settings = Path(variables["JUPYTER_CONFIG_DIR"]) / "jupyter_lab_config.json"
    settings.write_text(json.dumps(LAB_SETTINGS))
    return variables | {"PATH": f"{programs}:{os.defpath}", "JUPYTER_PORT": str(free_port())}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@contextlib.contextmanager
def jupyterlab(text, folder, terminal):
    """Run the text's commands, and give the address of the JupyterLab that they start."""
    [commands] = re.findall(r"```bash\n(.*?)```", text, re.DOTALL)
    shell = subprocess.Popen(
        ["bash", "-e", "-c", commands],
        cwd=folder,
        env=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # so that it can be stopped with all that it starts
    )
    try:
        yield printed_address(shell.stdout)
    finally:
        if shell.poll() is None:
            os.killpg(shell.pid, signal.SIGTERM)
        shell.communicate()


def printed_address(output):
    printed = []
    for line in output:
        if address := re.search(rf"{SERVER}:\d+/lab\?token=\w+", line):
            return address[0]
        printed.append(line)
    pytest.fail("The commands ended without starting JupyterLab:\n" + "".join(printed))


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        context.route(lambda url: not url.startswith(SERVER), lambda route: route.abort())
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@pytest.fixture
def follow(terminal, page, download):
    """Do as a text says, in a folder, with the first chapter."""

    def follow_it(text, folder):
        chapter = download("policy_compression", folder)
        with jupyterlab(text, folder, terminal) as address:
            page.goto(address)
            page.locator(".jp-DirListing-item", has_text=chapter.name).dblclick()
            expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
            choose(page, *re.findall(r"\*\*(.+?)\*\*", text))  # The menu and its item are in bold.

            assert_the_slider_works(page)
            expect(page.locator(".jp-InputPrompt", has_text="[*]")).to_have_count(0)
            with page.expect_response(lambda response: is_saving(response.request, chapter)):
                choose(page, "File", "Save Notebook")
        assert_every_cell_ran(chapter)
        assert_its_words_hold(chapter)

    return follow_it


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def is_saving(request, chapter):
    return request.method == "PUT" and chapter.name in request.url


def assert_the_slider_works(page):
    figure = page.frame_locator(".jp-OutputArea iframe")
    expect(figure.locator(".js-plotly-plot")).to_have_count(3)
    sentence = figure.locator("p")
    at_first = sentence.text_content()
    figure.get_by_role("slider").press("End")
    expect(sentence).not_to_have_text(at_first)


def test_from_a_copy_of_the_source(follow, source, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    follow(instructions(), source)


def test_from_the_repository(follow, source, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/book")
    # As GitHub serves it: a branch's files, in one folder, in a zip file.
    archive = tmp_path / "github" / "owner" / "book" / "archive" / repository.BRANCH
    shutil.make_archive(archive, "zip", root_dir=source.parent, base_dir=source.name)
    new_folder = tmp_path / "new folder"
    new_folder.mkdir()
    with browser.serve(tmp_path / "github") as address:
        follow(instructions().replace("https://github.com", address), new_folder)
