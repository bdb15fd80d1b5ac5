"""Downloads, against a loopback server, and the checks on a local folder."""

import hashlib
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

import pcutils
from pcutils.data import lai2024_fits, sources
from tests.cohort import lai2024
from tools.data import find_data

NAME = "lai2024/data_final.mat"
CONTENT = b"the original file" * 1000


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("PCUTILS_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(sources.pooch, "os_cache", lambda _: tmp_path)
    monkeypatch.setattr(sources.pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))
    source = sources.Source("unused", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(sources.FILES, NAME, source)
    return lambda: [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.fixture
def mirror(cache, monkeypatch):
    reply = SimpleNamespace(status=200, body=CONTENT, length=None, requests=[], first=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply.requests.append(self.path)
            self.send_response(reply.first.pop(0) if reply.first else reply.status)
            self.send_header("Content-Length", reply.length or len(reply.body))
            self.end_headers()
            self.wfile.write(reply.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PCUTILS_MIRROR", f"http://127.0.0.1:{server.server_port}/files/")
        yield reply
        server.shutdown()


def test_each_file_has_a_hash_and_an_address_at_a_pinned_commit():
    assert NAME in sources.FILES
    for name, source in sources.FILES.items():
        assert re.fullmatch("[0-9a-f]{64}", source.sha256), name
        assert re.match("https://.*/[0-9a-f]{40}/", source.url), name
        assert source.url.split("/")[-1] == name.split("/")[-1]


def test_a_file_is_downloaded_once(mirror):
    assert sources.locate(NAME).read_bytes() == sources.locate(NAME).read_bytes() == CONTENT
    assert mirror.requests == [f"/files/{NAME}"]


@pytest.mark.parametrize(
    "reply",
    [
        {"status": 404},
        {"body": b"another file"},
        {"body": CONTENT[:99]},
    ],
    ids=["missing", "wrong", "truncated"],
)
def test_a_bad_download_is_named_and_not_kept(mirror, cache, reply):
    vars(mirror).update(reply)
    with pytest.raises(sources.DataError, match=rf"{NAME}.*PCUTILS_DATA") as caught:
        sources.locate(NAME)
    assert not isinstance(caught.value, sources.DataUnreachableError)
    assert cache() == []


@pytest.mark.parametrize(
    "reply",
    [
        {"body": CONTENT[:99], "length": len(CONTENT)},
        {"body": b"\xef\xbb\xbf\n<!DOCTYPE html><title>Sign in to the guest network</title>"},
        {"status": 401},
        {"status": 429},
        {"status": 511},
    ],
    ids=["cut off", "login page", "login demanded", "rate limit", "captive network"],
)
def test_a_hindered_download_is_retried_and_then_unreachable(mirror, cache, reply):
    vars(mirror).update(reply)
    with pytest.raises(sources.DataUnreachableError, match=rf"{NAME}.*PCUTILS_DATA"):
        sources.locate(NAME)
    assert len(mirror.requests) == 3
    assert cache() == []


def test_a_download_outlasts_a_passing_fault(mirror):
    mirror.first = [429, 503]
    assert sources.locate(NAME).read_bytes() == CONTENT


def test_a_mirror_that_is_no_url_is_an_error(cache, monkeypatch):
    monkeypatch.setenv("PCUTILS_MIRROR", "/a/folder")
    with pytest.raises(sources.DataError, match="Invalid URL") as caught:
        sources.locate(NAME)
    assert not isinstance(caught.value, sources.DataUnreachableError)


def test_a_damaged_cache_is_replaced_or_emptied(mirror, cache):
    sources.locate(NAME).write_bytes(b"damaged")
    assert sources.locate(NAME).read_bytes() == CONTENT
    sources.locate(NAME).write_bytes(b"damaged")
    mirror.status = 503
    with pytest.raises(sources.DataUnreachableError):
        sources.locate(NAME)
    assert cache() == []


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_a_server_that_does_not_answer_is_unreachable(cache, monkeypatch, listening):
    monkeypatch.setattr(sources, "TIMEOUT", (0.2, 0.2))
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        monkeypatch.setenv("PCUTILS_MIRROR", f"http://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(sources.DataUnreachableError, match=NAME):
            sources.locate(NAME)


@pytest.mark.parametrize("fault", ["missing", "empty", "truncated", "another file", "too few"])
def test_a_bad_local_file_is_named_and_left_alone(cohort_folder, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    path = tmp_path / NAME
    path.parent.mkdir()
    contents = {
        "empty": b"",
        "truncated": (cohort_folder / NAME).read_bytes()[:50_000],
        "another file": (cohort_folder / "lai2024/collinsfrank18.mat").read_bytes(),
    }
    if fault == "too few":
        lai2024.save(path, lai2024.task_records(np.random.default_rng(0))[:150])
    elif fault in contents:
        path.write_bytes(contents[fault])
    with pytest.raises(sources.DataError, match=rf"{NAME}.*unset PCUTILS_DATA"):
        pcutils.load_tasks()
    assert path.exists() == (fault != "missing")


def test_a_folder_that_lacks_some_files_serves_the_rest(cohort_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    with pytest.raises(sources.DataError, match=NAME):
        find_data(strict=False)
    lacking = shutil.ignore_patterns("pr_cv_*", "simdata_*", sources.SIMULATED)
    shutil.copytree(cohort_folder, tmp_path, ignore=lacking, dirs_exist_ok=True)
    assert set(find_data(strict=False)) == set(tmp_path.resolve().glob("*/*.mat"))
    assert len(lai2024_fits.load_stored_fits()) == 1600
    with pytest.raises(sources.DataError, match=r"simdata_cv.mat is not in .* Save https"):
        lai2024_fits.load_stored_simulations()
    with pytest.raises(sources.DataError, match=r"pr_cv_\w+.mat is not in .* Save https"):
        find_data(strict=True)


def test_one_models_simulation_is_not_taken_for_anothers(cohort_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    (tmp_path / "lai2024").mkdir()
    shutil.copy(cohort_folder / "lai2024/simdata_c.mat", tmp_path / "lai2024/simdata_cv.mat")
    with pytest.raises(sources.DataError, match="not the expected lai2024/simdata_cv.mat"):
        lai2024_fits.load_stored_simulations()


def test_the_stored_agents_see_the_participants_trials(real_data):
    shown = ["participant", "task", "condition", "trial", "state"]
    people, models = pcutils.load_tasks()[shown], lai2024_fits.load_stored_simulations()
    assert models["model"].nunique() == 5
    for _, agents in models.groupby("model"):
        assert agents[shown].reset_index(drop=True).equals(people)
