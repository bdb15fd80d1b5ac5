"""Score many people in one call of the compiled learner, on as many cores as that is worth."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from pcutils.models.likelihood import Likelihood
from pcutils.trials.sessions import Session

#: Waking a thread costs about as much as scoring this many trials.
TRIALS_PER_THREAD = 8_000


class Scoring:
    """Everyone's blocks as one long session, in which each person has parameters of their own.

    Parameters
    ----------
    likelihoods : list of Likelihood
        One for each person.
    names : list of str
        The free parameters that anyone has.
    """

    def __init__(self, likelihoods: Sequence[Likelihood], names: list[str]) -> None:
        self.likelihoods = likelihoods
        self.n_names = len(names)
        self.columns = [np.array([names.index(name) for name in own.names]) for own in likelihoods]
        self.session = _end_to_end([own.session for own in likelihoods])
        self.fixed = np.concatenate([own.fixed for own in likelihoods])
        self.source = np.concatenate(
            [
                np.where(own.source < 0, -1, columns[own.source])
                for own, columns in zip(likelihoods, self.columns, strict=True)
            ]
        )
        counts = [len(own.source) for own in likelihoods]
        self.blocks = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])

    def of(
        self, who: np.ndarray, threads: Executor | None = None, n_threads: int = 1
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from sets x `who` x names to log-likelihoods, as sets x `who`.

        A person may be listed many times. Threads share out whole blocks, so the sums are the
        same for any number of them.
        """
        blocks = np.concatenate([self.blocks[i] for i in who])
        owner = np.repeat(np.arange(len(who)), [len(self.blocks[i]) for i in who])
        source = self.source[blocks]
        source = np.where(source < 0, -1, source + self.n_names * owner[:, None])

        shares = []
        for share in _even_shares(self.session.lengths[blocks], n_threads):
            session = replace(self.session, blocks=self.session.blocks[blocks[share]])
            fixed = self.fixed[blocks[share]]
            shares.append(self.likelihoods[0].on_blocks(session, source[share], fixed))
        scored, first_blocks = np.unique(owner, return_index=True)

        def score(values: np.ndarray) -> np.ndarray:
            try:
                by_block = _run(shares, values.reshape(len(values), -1), threads)
            except Exception:
                self._find_the_fault(values, who)
                raise
            if np.isnan(by_block).any():
                self._find_the_fault(values, who)
            totals = np.zeros(values.shape[:2])
            totals[:, scored] = np.add.reduceat(by_block, first_blocks).T
            return totals

        return score if len(blocks) else lambda values: np.zeros(values.shape[:2])

    def _find_the_fault(self, values: np.ndarray, who: np.ndarray) -> None:
        """Score people one at a time, which explains what is wrong with a user's learner."""
        for row, i in enumerate(who):
            self.likelihoods[i].scores(values[:, row, self.columns[i]])


def _run(shares: list[Likelihood], x: np.ndarray, threads: Executor | None) -> np.ndarray:
    """Give blocks x sets of log-likelihoods. This thread does the first share itself."""
    first, *others = shares
    waiting = [threads.submit(share.unvetted_scores, x) for share in others] if threads else []
    scores = [first.unvetted_scores(x), *(job.result() for job in waiting)]
    return np.concatenate([own[:-1] for own in scores])  # The last row is a sum over people.


def _even_shares(lengths: np.ndarray, n_threads: int) -> list[np.ndarray]:
    """Deal consecutive blocks into shares with about the same number of trials."""
    n_shares = int(np.clip(lengths.sum() // TRIALS_PER_THREAD, 1, n_threads))
    before = lengths.cumsum() - lengths
    share = before * n_shares // max(lengths.sum(), 1)
    return [np.flatnonzero(share == each) for each in np.unique(share)]


def _end_to_end(sessions: list[Session]) -> Session:
    """Join the fields of sessions that a learner reads."""
    blocks = []
    n_trials = 0
    for session in sessions:
        shifted = session.blocks.copy()
        shifted["start"] += n_trials
        shifted["stop"] += n_trials
        blocks.append(shifted)
        n_trials += len(session.rows)
    widest = max(session.options.shape[1] for session in sessions)
    options = [np.pad(s.options, [(0, 0), (0, widest - s.options.shape[1])]) for s in sessions]
    columns = {
        name: np.concatenate([session.columns[name] for session in sessions])
        for name in sessions[0].columns
    }
    return replace(
        sessions[0],
        blocks=np.concatenate(blocks),
        state=np.concatenate([session.state for session in sessions]),
        action=np.concatenate([session.action for session in sessions]),
        reward=np.concatenate([session.reward for session in sessions]),
        rt=np.concatenate([session.rt for session in sessions]),
        options=np.concatenate(options),
        columns=columns,
    )
