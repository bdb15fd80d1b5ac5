"""Write files beside their destination, so that a failure leaves earlier ones whole."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """Make a folder from which files can be moved into `folder`, and remove it afterwards.

    Parameters
    ----------
    folder : Path
        Where the files are to go.

    Yields
    ------
    Path
        A new, empty folder inside `folder`.
    """
    # Not tempfile's: its folders are private, and on Windows a file that is moved out of one
    # stays private. An ordinary folder passes on the permissions of the folder around it.
    staging = folder / f".unfinished-{uuid.uuid4().hex}"
    try:
        staging.mkdir()
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
