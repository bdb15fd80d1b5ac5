"""The two units of information."""

import math


def nats_per(unit: str) -> float:
    """Give the size of `unit`, ``"bits"`` or ``"nats"``, in nats."""
    if unit not in ("bits", "nats"):
        raise ValueError(f"unit must be 'bits' or 'nats', not {unit!r}.")
    return math.log(2) if unit == "bits" else 1.0
