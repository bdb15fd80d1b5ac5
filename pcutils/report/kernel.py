"""Execute a notebook in a Jupyter kernel of its own, and leave no process behind."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

_KERNEL_SCRIPT = Path(__file__).with_name("plain_kernel.py")


@contextlib.contextmanager
def working_folder() -> Iterator[Path]:
    """Give the kernel a private folder to work in, and remove it once the kernel has ended."""
    # Not TemporaryDirectory: in early releases of Python 3.11, it recurses without end on a
    # folder that Windows won't remove, even when told to ignore errors.
    folder = tempfile.mkdtemp(prefix="pcutils-")
    try:
        yield Path(folder)
    finally:
        # Windows won't remove a folder in which a process still works. The kernel's workers
        # may outlive it, and a leftover in the temporary folder is no reason to lose a report.
        _OwnInterpreter.stop_all()
        shutil.rmtree(folder, ignore_errors=True)


def execute(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Run a notebook, and show its progress if stderr is a terminal.

    Parameters
    ----------
    notebook : NotebookNode
    folder : Path
        The kernel's working folder, from `working_folder`.

    Returns
    -------
    NotebookNode
        The notebook with its outputs.
    """
    arguments = ["--IPKernelApp.log_level=CRITICAL"]  # Otherwise Ctrl-C logs a traceback.
    # As it stops, the kernel waits in vain for one of joblib's processes, and asyncio logs that.
    startup_code = "import logging, sys; logging.getLogger('asyncio').disabled = True"
    # Nor need it spend its last half second on collecting garbage.
    startup_code += "; import atexit, gc; atexit.register(gc.freeze)"
    if sys.stderr.isatty():
        # The kernel inherits the terminal. Given back its stderr, the library draws its own bars,
        # and says when it is compiling.
        arguments.append("--IPKernelApp.capture_fd_output=False")
        startup_code += "; sys.stderr = sys.__stderr__"
    else:  # A notice about compiling would land in the saved notebook.
        startup_code += "; import os; os.environ['PCUTILS_QUIET'] = '1'"
    arguments.append(f"--IPKernelApp.code_to_run={startup_code}")

    try:
        return papermill.execute_notebook(
            notebook,
            output_path=None,
            cwd=str(folder),
            progress_bar=False,
            kernel_manager_class=_OwnInterpreter,
            extra_arguments=arguments,
        )
    except papermill.PapermillExecutionError as error:
        raise RuntimeError(f"The analysis failed. {error.ename}: {error.evalue}") from None


class _OwnInterpreter(AsyncKernelManager):
    """Starts this Python, whatever kernels, IPython settings and start-up files the user has."""

    #: papermill makes the manager and doesn't hand it back, so each one adds itself to this list.
    managers: ClassVar[list["_OwnInterpreter"]] = []

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.managers.append(self)

    @property
    def kernel_spec(self) -> KernelSpec:
        """The command that starts the kernel, and what is added to the kernel's environment."""
        # -P keeps the script's neighbours from shadowing other packages' modules.
        command = [sys.executable, "-P", str(_KERNEL_SCRIPT), "-f", "{connection_file}"]
        # joblib's tracker tidies up after a stopped kernel, and would warn that it had to.
        warning_filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
        environment = {
            "IPYTHONDIR": os.getcwd(),  # This is the working folder, which has no start-up files.
            "MPLBACKEND": "agg",
            "PYDEVD_DISABLE_FILE_VALIDATION": "1",  # Otherwise a debugger that we never use warns.
            "PYTHONWARNINGS": ",".join(filter(None, warning_filters)),
        }
        return KernelSpec(argv=command, language="python", env=environment)

    @property
    def process(self) -> subprocess.Popen | None:
        """The kernel's process, or None before it starts and after it is shut down."""
        return getattr(self.provisioner, "process", None)

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        """Shut the kernel down without interrupting its workers.

        The inherited method begins by interrupting the kernel's whole process group, and a worker
        that is still starting would print a traceback. The kernel stops its own workers.
        """
        if now or os.name != "posix" or self.process is None:
            await super().shutdown_kernel(now=now, restart=restart)
            return
        self.process.send_signal(signal.SIGINT)  # After Ctrl-C, a cell may still be running.
        await self.request_shutdown(restart=restart)
        await self.finish_shutdown(restart=restart)
        await self.cleanup_resources(restart=restart)

    @classmethod
    def stop_all(cls) -> None:
        """End any kernel that papermill left running, as after Ctrl-C while it was starting."""
        while cls.managers:
            manager = cls.managers.pop()
            if manager.process is not None:
                manager.process.kill()
                manager.process.wait()
            manager.cleanup_connection_file()
