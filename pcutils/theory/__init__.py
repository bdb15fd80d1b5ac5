"""What the theory predicts for a task, given its rewards."""

from pcutils.theory.optimal import OptimalPolicy

__all__ = ["OptimalPolicy"]
