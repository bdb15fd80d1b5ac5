"""The compiled likelihood against the NumPy learner on the page of Learning models."""

import time
from pathlib import Path

import nbformat
import numpy as np
from scipy.special import softmax

from pcutils import fit, simulate
from pcutils.models import LBA, MODELS
from pcutils.models.fitting import resolve
from pcutils.models.likelihood import Likelihood
from pcutils.models.sessions import learning_trials, to_sessions

CHAPTER = Path(__file__).parents[2] / "notebooks" / "learning_models.ipynb"


def seconds(function, repeats):
    """The least CPU time of one call, over five rounds."""
    function()
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(repeats):
            function()
        rounds.append((time.process_time() - start) / repeats)
    return min(rounds)


def main():
    page = {"np": np, "softmax": softmax}
    cells = nbformat.read(CHAPTER, as_version=4).cells
    exec(next(cell.source for cell in cells if cell.source.startswith("def actor_critic")), page)

    trials = simulate("fixed", [0.2 + 0.6 * np.eye(3)] * 6, n_trials=100, rt=True)
    blocks = (trials[["state", "action", "reward"]].to_numpy() - [1, 1, 0]).reshape(6, -1, 3)
    session = to_sessions(learning_trials(trials, rt="rt"))[0]
    compiled = Likelihood(resolve("fixed", timed=False), session)
    x = compiled.typical()[None]

    def on_the_page():
        steps = (step for block in blocks for step in page["actor_critic"](block, *x[0]))
        return np.log([step["p_chosen"] for step in steps]).sum()

    assert np.isclose(on_the_page(), compiled(x)[0])
    baseline = seconds(on_the_page, 5)
    print(f"Likelihood of 600 trials. NumPy actor-critic, choices alone: {baseline * 1e3:.1f} ms")

    def report(label, likelihood, count):
        points = likelihood.from_unit(
            np.random.default_rng(0).random((count, len(likelihood.names)))
        )
        each = seconds(lambda: likelihood(points), 100) / count
        print(f"  {label}: {each * 1e6:.1f} µs, {baseline / each:.0f}x")

    report("the same, compiled, 32 parameter sets a call as in a fit", compiled, 32)
    report("the same, compiled, one parameter set a call", compiled, 1)
    for name, response in (("capacity_value", None), ("rl", LBA), ("rlwm", LBA)):
        model = MODELS[name].but(response=response)
        report(f"{name} with the {model.response.name}, 32 a call", Likelihood(model, session), 32)
    whole = seconds(lambda: fit(trials, "fixed", progress=False), 1)
    print(f"  a whole fit of fixed: {whole:.2f} s, or {whole / baseline:.0f} NumPy likelihoods")


if __name__ == "__main__":
    main()
