"""Describe a population fit in a paragraph, for the methods section of a paper."""

from importlib.metadata import version

import numpy as np

from pcutils.models.population.distribution import SPREAD_SCALE
from pcutils.models.population.hierarchy import EFFECT_SD, MEAN_SD, NO_PREDICTORS, Hierarchy
from pcutils.models.population.sampling import Outcome
from pcutils.models.responses import CHOICE
from pcutils.trials.names import in_words


def methods(hierarchy: Hierarchy, outcome: Outcome, seeds: list[int]) -> str:
    """Say what was fitted, with which priors and sampler, how well, and by which software."""
    sentences = [
        *_model(hierarchy),
        *_predictors(hierarchy),
        *_priors(hierarchy),
        *_sampler(outcome, seeds),
        f"We used pcutils {version('pcutils')}, with NumPy {version('numpy')}, Numba "
        f"{version('numba')} and arviz-stats {version('arviz-stats')}.",
    ]
    return " ".join(sentences)


def _model(hierarchy: Hierarchy) -> list[str]:
    model = hierarchy.model
    scored = "choices" if model.response.kernel is CHOICE.kernel else "choices and response times"
    n_trials = sum(len(session.rows) for session in hierarchy.sessions)
    ranges = []
    for name in hierarchy.formulas:
        parameter = model.parameters[name]
        low, high = (b if isinstance(b, str) else f"{b:g}" for b in (parameter.low, parameter.high))
        split = f", one for each {in_words(list(parameter.split_by))}" if parameter.by else ""
        ranges.append(f"{name} ({low} to {high}, skew {np.ravel(parameter.skew)[0]:g}{split})")
    return [
        f"We fitted the model {model.name} hierarchically to the {scored} of "
        f"{len(hierarchy.sessions):,} participants ({n_trials:,} trials).",
        f"Its free parameters were {in_words(ranges)}.",
        "Participants were jointly normal on a link scale z: with u = logistic(z), a parameter lay "
        "a share (exp(skew u) - 1) / (exp(skew) - 1) of the way through its range, or u "
        "without skew.",
    ]


def _predictors(hierarchy: Hierarchy) -> list[str]:
    by_formula: dict[str, list[str]] = {}
    for name, formula in hierarchy.formulas.items():
        if formula != NO_PREDICTORS:
            by_formula.setdefault(formula, []).append(name)
    sentences = [
        f"The mean of {in_words(names)} followed the formula {formula}."
        for formula, names in by_formula.items()
    ]
    within = [name for member in hierarchy.members for name in member.regression.within]
    if within:
        varying = in_words(list(dict.fromkeys(within)))
        sentences.append(f"Each participant had their own effect of {varying}.")
    if len(hierarchy.structure.spread_of) > 1:
        sentences.append("Groups had their own SDs between participants, and shared correlations.")
    return sentences


def _priors(hierarchy: Hierarchy) -> list[str]:
    structure = hierarchy.structure
    priors = [f"Normal(0, {MEAN_SD:g}) for a population mean"]
    for member in hierarchy.members:
        if hierarchy.model.parameters[member.parent].prior:
            mean = structure.effect_mean[member.effects.start]
            sd = structure.effect_sd[member.effects.start]
            priors[0] += f", but Normal({mean:.2f}, {sd:.2f}) for that of {member.name}"
    if not structure.is_intercept.all():
        priors.append(f"Normal(0, {EFFECT_SD:g}) for an effect per SD of orthogonalised predictor")
    priors.append(f"half-normal with scale {SPREAD_SCALE:g} for an SD between participants")
    if structure.size > 1:
        priors.append("marginally uniform for correlations (Barnard, McCulloch & Meng, 2000)")
    return [f"Priors on the link scale were: {'; '.join(priors)}."]


def _sampler(outcome: Outcome, seeds: list[int]) -> list[str]:
    run = outcome.run
    n_draws, n_chains = run.draws.effects.shape[:2]
    seeding = ", then resumed with ".join(f"seed {seed}" for seed in seeds)
    sampling = (
        f"We ran {n_chains} chains of adaptive Metropolis-within-Gibbs with partially non-centred "
        f"updates for {run.n_iterations:,} iterations ({seeding}), dropped the first "
        f"{run.iterations[0]:,} as warm-up, and kept {n_draws * n_chains:,} draws."
    )
    if outcome.shortfall:
        return [sampling, f"The chains did NOT converge: {outcome.shortfall}."]

    everything = outcome.diagnostics.values()
    r_hat = np.concatenate([own.r_hat for own in everything]).max()
    of_population = np.concatenate([own.ess for own in everything if not own.of_people]).min()
    of_people = outcome.diagnostics["participants"].ess.min()
    return [
        sampling,
        f"R-hat was at most {np.ceil(1000 * r_hat) / 1000:.3f}, and the effective sample size was "
        f"at least {int(of_population):,} for the population and {int(of_people):,} for each "
        "participant.",
        "We report posterior medians and central 95% intervals.",
    ]
