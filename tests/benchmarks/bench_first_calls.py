"""The first call with an empty numba cache, as on Colab or Binder, against the call after it."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.learners import learners

ROLES = "--state state --action action --reward reward --by participant block"
CALLS = {
    "frontier of a 3 x 3 table": "pcutils.frontier([[1, 0, 0.2], [0, 1, 0.3], [0.5, 0.4, 0.9]])",
    "fit of rl to 8 people": "pcutils.fit(pcutils.read_trials('trials.csv'), 'rl')",
    "report --fit on those people": (
        "from pcutils.cli import main;"
        f"raise SystemExit(main('report trials.csv {ROLES} --fit --out out'.split()))"
    ),
}


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(code, folder):
    """Time a whole process, imports included. Give elapsed and CPU seconds."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-c", f"import pcutils; {code}"]
    start = time.perf_counter()
    cpu = cpu_of_children()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, cpu_of_children() - cpu


def main():
    for label, code in CALLS.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            learners(n_people=8, n_trials=80).to_csv(folder / "trials.csv", index=False)
            first, first_cpu = seconds(code, folder)
            second, second_cpu = seconds(code, folder)
        print(
            f"{label}: first {first:.1f} s ({first_cpu:.1f} of CPU), second {second:.1f} s "
            f"({second_cpu:.1f}), {first / second:.1f} times as long"
        )


if __name__ == "__main__":
    main()
