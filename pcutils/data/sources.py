"""Find the authors' files: in a local folder, in the cache, or by a checked download."""

import atexit
import codecs
import functools
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, TypeVar

import requests

with warnings.catch_warnings():
    # In a notebook, pooch asks for a progress widget that we don't use.
    warnings.filterwarnings("ignore", "IProgress not found")
    import pooch

T = TypeVar("T")

#: Lists the files that can be downloaded. To add one, add a line there.
REGISTRY = Path(__file__).with_name("registry.txt")

#: Seconds to wait for a connection, and then for each piece of the file.
TIMEOUT = (3, pooch.downloaders.DEFAULT_TIMEOUT)

#: How many more times a failed download is tried.
RETRIES = 2

#: Replies that come from a firewall or a busy server, and don't mean that the address is wrong.
_HINDRANCES = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
)

#: A file of this name in a data folder marks it as simulated.
SIMULATED = "SIMULATED"


class DataError(RuntimeError):
    """A data file is missing, damaged or not the expected one."""


class DataUnreachableError(DataError):
    """The server that holds a data file can't be reached."""


class Source(NamedTuple):
    """Where a file is downloaded from, and the hash that it must have."""

    url: str
    sha256: str


def _read_registry() -> dict[str, Source]:
    listed = pooch.Pooch(path="", base_url="")  # It only reads the list, so it needs no folder.
    listed.load_registry(REGISTRY)
    return {name: Source(listed.get_url(name), sha256) for name, sha256 in listed.registry.items()}


#: The source of each file, by its place in a data folder or on a mirror.
FILES = _read_registry()


def local_folder() -> Path | None:
    """Give the folder that ``PCUTILS_DATA`` names, if it names one."""
    folder = os.environ.get("PCUTILS_DATA")
    return Path(folder).expanduser().resolve() if folder else None


def is_simulated() -> bool:
    """Tell whether the loaders are reading the tests' simulated cohort, not the real data."""
    folder = local_folder()
    return folder is not None and (folder / SIMULATED).exists()


def locate(name: str) -> Path:
    """Give the path of a data file, downloading it first if need be.

    Parameters
    ----------
    name
        A key of `FILES`.

    Raises
    ------
    DataUnreachableError
        If the file is not at hand and its server does not answer, refuses, breaks off, or is
        replaced by a login page.
    DataError
        If the file is missing, or the download has the wrong hash.
    """
    folder = local_folder()
    if folder is None:
        return _download(name)
    if not (folder / name).is_file():
        raise DataError(
            f"{name} is not in {folder}, the folder that PCUTILS_DATA names. Save "
            f"{FILES[name].url} under that name, or unset PCUTILS_DATA to download it."
        )
    return folder / name


def read(name: str, parse: Callable[[Path], T]) -> T:
    """Locate a data file and parse it, naming the file in any error.

    Parameters
    ----------
    name
        A key of `FILES`.
    parse
        Reads the file at a path, and raises if its fields or counts are not the expected ones.
        That is the only check on a local folder, whose copies may have had identifiers removed.
    """
    path = locate(name)
    try:
        return parse(path)
    except Exception as error:  # A damaged MATLAB file can raise nearly anything.
        raise DataError(
            f"{path} is damaged or is not the expected {name} ({type(error).__name__}: {error}). "
            f"Replace it with {FILES[name].url}, or unset PCUTILS_DATA to download it."
        ) from error


def expect(what: str, found: int, expected: int) -> None:
    """Raise, from a `parse` function, unless a count is the expected one."""
    if found != expected:
        raise ValueError(f"it has {found:,} {what}, not {expected:,}")


def _download(name: str) -> Path:
    """Give the path of a file in the cache, fetching it unless a sound copy is there."""
    url, sha256 = FILES[name]
    if mirror := os.environ.get("PCUTILS_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    path = Path(pooch.os_cache("pcutils")) / name
    try:
        if path.exists() and pooch.file_hash(path) == sha256:
            return path
        path.unlink(missing_ok=True)  # A damaged copy goes even if the download then fails.
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError:  # The cache can't be written.
        path = _temporary_folder() / name
    store = pooch.create(
        path.parent,
        base_url="",
        registry={path.name: f"sha256:{sha256}"},
        urls={path.name: url},
        retry_if_failed=RETRIES,
    )
    advice = (
        "Try again, set PCUTILS_MIRROR to a server that has the original file, "
        "or set PCUTILS_DATA to a folder that holds it."
    )
    pooch.get_logger().setLevel("WARNING")  # Its notices would put local paths in notebooks.
    try:
        return Path(store.fetch(path.name, downloader=_receive))
    except requests.RequestException as error:
        if _is_unreachable(error):
            message = f"Can't reach {url} to download {name} ({error}). {advice}"
            raise DataUnreachableError(message) from error
        raise DataError(f"The download of {name} from {url} failed: {error}. {advice}") from error
    except ValueError as error:
        raise DataError(
            f"The download of {name} from {url} has the wrong SHA-256, so it is truncated or "
            f"another file. It was not kept. {advice}"
        ) from error


def _receive(url: str, target: str, store: pooch.Pooch) -> None:
    """Download as pooch does, but refuse markup, which none of `FILES` is."""
    pooch.HTTPDownloader(timeout=TIMEOUT)(url, target, store)
    content = Path(target).read_bytes().lstrip(codecs.BOM_UTF8 + b" \t\r\n")
    if content.startswith(b"<"):
        raise requests.ConnectionError("a web page came instead, perhaps a network's login page")


def _is_unreachable(error: requests.RequestException) -> bool:
    """Tell a fault of the network, a firewall, a rate limit or an outage from a wrong address."""
    if isinstance(error, requests.HTTPError):
        status = getattr(error.response, "status_code", 0)
        return status in _HINDRANCES or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return not isinstance(error, ValueError)  # Such as an address that is no URL.


@functools.cache
def _temporary_folder() -> Path:
    """Give a folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="pcutils-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
