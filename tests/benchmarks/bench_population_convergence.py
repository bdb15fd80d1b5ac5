"""How long the working memory models take to converge on Collins' studies, with default settings.

All fourteen fits take about an hour. Name some studies on the command line to fit only those.
"""

import sys
import time

import pandas as pd

from pcutils import fit_population, load_seven_experiments

MODELS = ("wm_habit", "rlwm_free")


def main():
    chosen = sys.argv[1:]
    for study, trials in load_seven_experiments().groupby("study"):
        if chosen and study not in chosen:
            continue
        for model in MODELS:
            start = time.process_time()
            fit = fit_population(trials, model, n_jobs=1, progress=False)
            seconds = time.process_time() - start
            of_population = pd.concat([fit.population, fit.spread, fit.correlations])
            r_hat = max(of_population["r_hat"].max(), fit.participants["r_hat"].max())
            print(
                f"{study}, {trials['participant'].nunique()} people, {model}: "
                f"{fit.n_iterations:,} iterations, {seconds:.0f} CPU s, R-hat {r_hat:.3f}, "
                f"ESS {of_population['ess'].min():.0f}",
                flush=True,
            )
            assert fit.converged


if __name__ == "__main__":
    main()
