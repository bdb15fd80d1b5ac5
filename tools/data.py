"""Get the authors' files: ``python -m tools.data``."""

from pathlib import Path

from pcutils.data import sources


def refuse_simulated() -> None:
    """Raise if the loaders would read the tests' simulated cohort."""
    if sources.is_simulated():
        raise sources.DataError(
            "PCUTILS_DATA names a simulated cohort, which must not reach the book or data/results."
        )


def find_data(strict: bool) -> list[Path]:
    """Give the paths of the authors' files, or none if they can't be reached.

    Unless `strict`, a local folder may lack some. Only a loader that reads one of those fails.
    """
    refuse_simulated()
    names = list(sources.FILES)
    folder = sources.local_folder()
    if folder and not strict:
        present = [name for name in names if (folder / name).is_file()]
        if present:  # A folder that has none is a mistake, which `locate` reports.
            names = present
    try:
        return [sources.locate(name) for name in names]
    except sources.DataUnreachableError as error:
        if strict:
            raise
        print(error, flush=True)
        return []


if __name__ == "__main__":
    try:
        find_data(strict=True)
    except sources.DataError as error:
        raise SystemExit(str(error)) from None
