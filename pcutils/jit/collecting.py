"""Pause Python's garbage collector while numba compiles for this library.

Compiling makes millions of objects, and the collector's passes over them take a tenth of the time.
"""

import gc

from numba.core import event

from pcutils.jit.notice import is_ours


class _Pause(event.Listener):
    """Compilations nest, since a function's callees are compiled within it. numba holds a lock."""

    def __init__(self) -> None:
        self.was_enabled: list[bool] = []  # for each compilation that is under way

    def on_start(self, compilation: event.Event) -> None:
        if is_ours(compilation):
            self.was_enabled.append(gc.isenabled())
            gc.disable()

    def on_end(self, compilation: event.Event) -> None:  # A failure ends it too.
        if is_ours(compilation) and self.was_enabled.pop():
            gc.enable()


def pause_while_compiling() -> None:
    """Start to listen."""
    event.register("numba:compile", _Pause())
