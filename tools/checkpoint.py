"""Run a slow job in pieces that survive an interruption."""

import pickle
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from .files import BUILD, fingerprint, write

CHECKPOINTS = BUILD / "checkpoints"
_used: set[Path] = set()


def run(name: str, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Give ``[function(*task) for task in tasks]``, in parallel, keeping each result on disk.

    A kept result is reused only if its task, the function's module and every loaded module of
    `pcutils` are unchanged. Set ``LOKY_MAX_CPU_COUNT`` to use fewer cores.
    """
    modules = [m for m in sys.modules if m.startswith("pcutils.") or m == function.__module__]
    sources = [getattr(sys.modules[module], "__file__", None) for module in modules]
    code = fingerprint(Path(source) for source in sources if source)
    folder = CHECKPOINTS / name
    _used.add(folder)
    pieces = [(folder / joblib.hash((code, task)), task) for task in tasks]
    to_do = [(path, task) for path, task in pieces if not path.exists()]
    finished = joblib.Parallel(n_jobs=-1, return_as="generator_unordered")(
        joblib.delayed(_keep)(path, function, task) for path, task in to_do
    )
    for _ in tqdm(finished, name, total=len(pieces), initial=len(pieces) - len(to_do)):
        pass
    return [pickle.loads(path.read_bytes()) for path, _ in pieces]


def clear() -> None:
    """Forget the pieces of this run, so that the next one recomputes everything."""
    while _used:
        shutil.rmtree(_used.pop(), ignore_errors=True)


def _keep(path: Path, function: Callable[..., Any], task: tuple[Any, ...]) -> None:
    write(path, pickle.dumps(function(*task)))
