"""Plan an experiment that tells policy compression from softmax.

- `theories` gives what each theory predicts in a task, and where they disagree.
- `scores` turns a participant's choices into one number, which averages zero under softmax.
- `simulation` finds how often a t test of those scores would tell the theories apart.
"""

from pcutils.theory.planning.scores import bias_scores, planned_weights
from pcutils.theory.planning.simulation import power
from pcutils.theory.planning.theories import disagreement, predictions

__all__ = ["bias_scores", "disagreement", "planned_weights", "power", "predictions"]
