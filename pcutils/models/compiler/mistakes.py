"""Turn a failure in a user's learner into a short message that points to their line."""

import linecache
import re
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError

from pcutils.jit.callees import source_files

# The lines of numba's report that say where it was, and not what was wrong.
_CONTEXT = re.compile(r"Failed in \w+ mode|During:|File \"|Invalid use of type\(CPUDispatcher")
#: The codes that colour numba's report on a terminal.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
#: numba's reason is cut to this many characters, since it can go on to list every overload.
LONGEST_REASON = 240


class _Place(NamedTuple):
    path: str
    line: int


def explain(
    function: Any, error: Exception, in_python: Callable[[], Any], parameters: str
) -> ValueError:
    """Describe why the jitted `function` failed with `error`, at the `parameters` spelt out.

    `in_python` runs it again, uncompiled.
    Python's own exception is the clearer one. If there is none, the fault is numba's to describe.
    """
    name = function.__name__
    paths = source_files(function)
    places: list[_Place] = []  # innermost first
    reason = str(error)
    try:
        with np.errstate(all="ignore"):
            in_python()
    except Exception as plain:
        frames = traceback.extract_tb(plain.__traceback__)
        places = [_Place(frame.filename, frame.lineno or 0) for frame in reversed(frames)]
        reason = f"{type(plain).__name__}: {plain}"
    else:
        if isinstance(error, NumbaError):
            report = _COLOUR.sub("", str(error))
            places = _places_in(report, paths)
            reason = _reason_in(report)
    if not isinstance(error, NumbaError):  # It compiled, so the fault may depend on the parameters.
        reason = f"{reason.rstrip('.')}. This was at {parameters}."

    own_places = [place for place in places if place.path in paths]
    if not own_places:
        return ValueError(f"The learner {name} failed. {reason}")
    path, line = own_places[0]
    code = linecache.getline(path, line).strip()
    return ValueError(f"The learner {name} failed at line {line} of {path}:\n    {code}\n{reason}")


def _places_in(report: str, paths: list[str]) -> list[_Place]:
    """Find where numba's report mentions some files, which it does as ``path (line)``."""
    any_path = "|".join(map(re.escape, paths))
    mentions = re.findall(rf"({any_path}) \((\d+)\)", report)
    return [_Place(path, int(line)) for path, line in mentions]


def _reason_in(report: str) -> str:
    """Give the first thing that numba's report says is wrong."""
    lines = [line.strip() for line in report.splitlines() if not _CONTEXT.match(line)]
    first, *rest = filter(None, lines)
    if first.endswith(":") and rest:
        first += f" {rest[0]}"
    without_addresses = re.sub(r" at 0x\w+", "", first)
    reason = f"numba can't compile this. {without_addresses[:LONGEST_REASON]}"
    if "Untyped global name" in reason:
        reason += " Mark a function of your own with @numba.njit."
    return reason
