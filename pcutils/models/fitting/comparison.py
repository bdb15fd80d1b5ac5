"""Compare fitted models across participants."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import digamma, entr, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

#: The columns on which a participant's fits must agree, and what it means if they don't.
_MUST_AGREE = {
    "n_trials": "different numbers of trials.",
    "checksum": "different trials. Fit them all to one table.",
    "reward_checksum": "different rewards. Fit them all to one table.",
}
#: The variational updates stop once no count changes by more than this.
TOLERANCE = 1e-9
MOST_UPDATES = 100_000


def compare(fits: pd.DataFrame) -> pd.DataFrame:
    """Rank models by BIC, and by random-effects Bayesian model selection.

    Parameters
    ----------
    fits : DataFrame
        As `fit` returns: ``bic`` for every ``participant`` and ``model``, on the same data.

    Returns
    -------
    DataFrame
        Indexed by model, best mean BIC first: ``n_parameters`` and ``bic`` (means),
        ``delta_bic`` (above the best model) with its paired standard error ``delta_bic_se``,
        ``n_best`` (participants best fitted; a tie is shared), ``frequency`` (the model's expected
        share of the population) and ``pxp`` (the protected probability that it is the commonest).

    Examples
    --------
    >>> import pcutils
    >>> trials = pcutils.simulate("rl", [[0.8, 0.2], [0.2, 0.8]], n_participants=8)
    >>> pcutils.compare(pcutils.fit(trials, ["rl", "rl_sticky"])).index[0]
    'rl'
    """
    absent = {"participant", "model", "bic"} - set(fits)
    if absent:
        raise ValueError(f"fits has no column {absent.pop()!r}. Give the table that fit returns.")
    if fits.duplicated(["participant", "model"]).any():
        raise ValueError("fits has more than one row for a participant and model. Select one set.")
    if "response" in fits and (fits["response"] == "choice").nunique() > 1:
        raise ValueError("Fits of choices alone cannot be compared with fits of response times.")
    by_participant = fits.groupby("participant", observed=True)
    for column, problem in _MUST_AGREE.items():
        if column in fits and by_participant[column].nunique().max() > 1:
            raise ValueError(f"The models were fitted to {problem}")
    bic = fits.pivot(index="participant", columns="model", values="bic").astype(float)
    if bic.empty or not np.isfinite(bic.to_numpy()).all():
        raise ValueError("Every model needs a finite BIC for every participant.")
    bic = bic[bic.mean().sort_values(kind="stable").index]
    delta = bic.sub(bic.iloc[:, 0], axis=0)
    best = bic.eq(bic.min(axis=1), axis=0)
    frequency, pxp = protected_exceedance(-bic.to_numpy() / 2)
    table = pd.DataFrame(
        {
            "bic": bic.mean(),
            "delta_bic": delta.mean(),
            "delta_bic_se": delta.sem(),
            "n_best": best.div(best.sum(axis=1), axis=0).sum(),
            "frequency": frequency,
            "pxp": pxp,
        }
    )
    if "n_parameters" in fits:
        n_parameters = fits.groupby("model", observed=True)["n_parameters"].mean()
        table.insert(0, "n_parameters", n_parameters)
    return table


def protected_exceedance(log_evidence: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return each model's expected frequency and protected exceedance probability.

    This is the variational method of Rigoux et al. (2014), with a flat Dirichlet prior.

    Parameters
    ----------
    log_evidence : array
        Participants x models, in nats.
    """
    from scipy.integrate import quad_vec  # It is slow to import, and `fit` has no need of it.

    evidence = np.asarray(log_evidence, dtype=float)
    evidence = evidence - evidence.max(axis=1, keepdims=True)
    n_models = evidence.shape[1]
    alpha = np.ones(n_models)  # the counts of the Dirichlet posterior over the frequencies
    for _ in range(MOST_UPDATES):
        assignment = softmax(evidence + digamma(alpha), axis=1)  # of participants to models
        previous = alpha
        alpha = 1 + assignment.sum(axis=0)
        if np.abs(alpha - previous).max() < TOLERANCE:
            break
    # The log evidence that frequencies differ (a lower bound), and that they are all equal.
    dirichlet = gammaln(alpha).sum() - gammaln(alpha.sum()) + gammaln(n_models)
    differ = (assignment * evidence + entr(assignment)).sum() + dirichlet
    equal = (logsumexp(evidence, axis=1) - np.log(n_models)).sum()
    risk = expit(equal - differ)  # the Bayesian omnibus risk: the chance that they are equal

    # Dirichlet frequencies are independent gamma variables, divided by their sum.
    def largest(quantile: float) -> np.ndarray:
        """Return the chance that each gamma variable, at this quantile, exceeds all the others."""
        below = gammainc(alpha, gammaincinv(alpha, quantile)[:, None])
        return np.where(np.eye(n_models, dtype=bool), 1, below).prod(axis=1)

    exceedance, _ = quad_vec(largest, 0, 1, epsabs=1e-8)
    return alpha / alpha.sum(), (1 - risk) * exceedance + risk / n_models
