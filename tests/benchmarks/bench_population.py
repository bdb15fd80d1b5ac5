"""`fit_population` against two kinds of NUTS, with the same model, priors and real trials.

Each sampler runs in a process of its own, so that its peak memory is its own.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from pcutils import fit_population, load_collins2014
from pcutils.models.population.convergence import Watched, diagnose
from pcutils.models.population.link import place

#: The warm-up and the draws of each NUTS chain. These keep the whole benchmark to half an hour.
LENGTHS = {
    ("nutpie", "rl"): (300, 700),
    ("numpyro", "rl"): (300, 700),
    ("nutpie", "rlwm_free"): (300, 700),
    ("numpyro", "rlwm_free"): (200, 1500),
}
#: Two means may differ by this many Monte Carlo standard errors, among some hundreds of means.
MOST_ERRORS = 4.5
#: With fewer effective draws, standard errors can't be trusted (Vehtari et al., 2021).
LEAST_ESS = 200


def a_third():
    return load_collins2014().query("participant % 3 == 1")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def theirs(sampler, model):
    from tests.benchmarks import nuts

    run = getattr(nuts, f"with_{sampler}")
    return *run(a_third(), model, *LENGTHS[sampler, model]), peak_megabytes()


def ours(model, seed, n_jobs):
    trials = a_third()
    fit_population(trials.query("participant < 15"), "rl", progress=False)  # loads compiled code
    cpu, elapsed = time.process_time(), time.perf_counter()
    fit = fit_population(trials, model, seed=seed, n_jobs=n_jobs, progress=False)
    cpu, elapsed = time.process_time() - cpu, time.perf_counter() - elapsed
    assert fit.converged

    effects, spreads, correlations, people = fit._run.draws
    pairs = correlations[..., *np.triu_indices(effects.shape[2], 1)]
    places = place(people).reshape(*people.shape[:2], -1)
    return np.concatenate([effects, spreads, pairs, places], axis=2), cpu, elapsed, peak_megabytes()


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def report(label, draws, cpu, elapsed, megabytes):
    """Print a row, and return the least effective sample size per CPU second."""
    least = diagnose(Watched(range(draws.shape[2]), draws)).ess.min()
    print(
        f"  {label}: least ESS {least:.0f}, {cpu:.1f} CPU s, {elapsed:.1f} s elapsed, "
        f"{megabytes:.0f} MB, {least / cpu:.3g} ESS per CPU s",
        flush=True,
    )
    return least / cpu


def compare(first, second):
    """Check that two sets of draws agree, in each mean and each SD."""
    means, sds, errors = [], [], []
    for draws in (first, second):
        ess = diagnose(Watched(range(draws.shape[2]), draws, of_people=True)).ess
        means.append(draws.mean(axis=(0, 1)))
        sds.append(draws.std(axis=(0, 1)))
        errors.append(sds[-1] / np.sqrt(ess))
    apart = np.abs(means[0] - means[1])
    in_errors = apart / np.hypot(*errors)
    low, high = np.quantile(sds[0] / sds[1], [0.05, 0.95])
    print(
        f"    {len(apart)} means differ by at most {(apart / sds[0]).max():.2f} posterior SD, or "
        f"{in_errors.max():.1f} standard errors; 90% of SD ratios are {low:.2f} to {high:.2f}"
    )
    if ess.min() >= LEAST_ESS:  # That is the second's, the peer's.
        assert in_errors.max() < MOST_ERRORS


def main():
    for model in ("rl", "rlwm_free"):
        print(f"A population fit of {model} to a third of Collins et al. (2014)")
        peers = {name: alone(theirs, name, model) for name in ("nutpie", "numpyro")}
        fastest = max(report(name, *result) for name, result in peers.items())
        for seed, n_jobs in [(0, 1), (1, 1), (2, 1), (0, -1)]:
            result = alone(ours, model, seed, n_jobs)
            rate = report(f"fit_population, seed {seed}, n_jobs {n_jobs}", *result)
            print(f"    {rate / fastest:.0f} times the faster peer")
            for draws, *_ in peers.values():
                compare(result[0], draws)


if __name__ == "__main__":
    main()
