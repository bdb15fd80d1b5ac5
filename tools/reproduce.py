"""Recompute the slow results: ``python -m tools.reproduce [JOB ...]``."""

import argparse
import importlib
import pkgutil
import time

from pcutils.data.sources import DataError

from . import checkpoint, slow
from .data import refuse_simulated


def main() -> None:
    """Run the named jobs, or all of them in alphabetical order."""
    modules = pkgutil.iter_modules(slow.__path__)
    known = sorted(module.name for module in modules if not module.name.startswith("_"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(known)}")
    jobs = parser.parse_args().jobs or known
    if unknown := set(jobs) - set(known):
        parser.error(f"no job is called {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    try:
        refuse_simulated()
        for job in jobs:
            start = time.monotonic()
            importlib.import_module(f"{slow.__name__}.{job}").main()
            print(f"{job}: done in {time.monotonic() - start:.0f} s")
    except KeyboardInterrupt:
        raise SystemExit("Interrupted. Run the same command to resume.") from None
    except DataError as error:
        raise SystemExit(str(error)) from None
    checkpoint.clear()


if __name__ == "__main__":
    main()
