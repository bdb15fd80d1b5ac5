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
#: The folders that this process has used, which `clear` removes.
_used: set[Path] = set()


def run(name: str, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Give ``[function(*task) for task in tasks]``, in parallel, keeping each result on disk.

    A kept result is reused only if its task, the function's module and every loaded module of
    `pcutils` are unchanged. Set ``LOKY_MAX_CPU_COUNT`` to use fewer cores.
    """
    code = _hash_code(function)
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


def _hash_code(function: Callable[..., Any]) -> str:
    """Hash the files of a function's module, and of every loaded module of `pcutils`."""
    paths = []
    for name, module in list(sys.modules.items()):
        if name.startswith("pcutils.") or name == function.__module__:
            file = getattr(module, "__file__", None)
            if file:
                paths.append(Path(file))
    return fingerprint(paths)


def _keep(path: Path, function: Callable[..., Any], task: tuple[Any, ...]) -> None:
    """Compute one piece, and store it at `path`."""
    write(path, pickle.dumps(function(*task)))
