"""The likelihood against the chapter's NumPy learner, fits against JAX, and how both grow."""

import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import nbformat
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from pcutils import fit, simulate
from pcutils.models import LBA, MODELS
from pcutils.models.likelihood import Likelihood
from pcutils.models.resolving import resolve
from pcutils.trials.learning import learning_trials
from pcutils.trials.sessions import to_sessions

CHAPTER = Path(__file__).parents[2] / "notebooks" / "learning_models.ipynb"
Q = 0.2 + 0.6 * np.eye(3)
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def seconds(function, repeats=1, n_rounds=5):
    """The least CPU time of one call, over several rounds."""
    rounds = []
    for _ in range(n_rounds):
        start = time.process_time()
        for _ in range(repeats):
            function()
        rounds.append((time.process_time() - start) / repeats)
    return min(rounds)


def likelihoods():
    page = {"np": np, "softmax": softmax}
    cells = nbformat.read(CHAPTER, as_version=4).cells
    exec(next(cell.source for cell in cells if cell.source.startswith("def actor_critic")), page)

    trials = simulate("fixed", [Q] * 6, n_trials=100, rt=True)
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


def rl_step(x, q, s, a, r):
    beta, alpha = x
    return q.at[s, a].add(alpha * (r - q[s, a])), jax.nn.log_softmax(beta * q[s])[a]


def fixed_step(x, memory, s, a, r):
    (beta, alpha_theta, alpha_v, alpha_p), (theta, value, marginal) = x, memory
    log_policy = jax.nn.log_softmax(beta * theta[s] + jnp.log(marginal))
    policy = jnp.exp(log_policy)
    delta = beta * r - (log_policy[a] - jnp.log(marginal[a])) - value[s]
    theta = theta.at[s].add(alpha_theta * delta * beta * (jax.nn.one_hot(a, 3) - policy))
    marginal = jnp.maximum(marginal + alpha_p * (policy - marginal), 1e-300)
    return (theta, value.at[s].add(alpha_v * delta), marginal), log_policy[a]


PEERS = {
    "rl": (rl_step, jnp.zeros((3, 3))),
    "fixed": (fixed_step, (jnp.zeros((3, 3)), jnp.zeros(3), jnp.full(3, 1 / 3))),
}


def against_jax(name, n_people):
    """Time `fit` beside a jitted value and gradient, climbed by SciPy from three starts."""
    trials = simulate(name, [Q] * 6, n_trials=100, n_participants=n_people)
    table = (trials[["state", "action", "reward"]] - [1, 1, 0]).to_numpy(int)
    people = [tuple(map(jnp.array, own.transpose(2, 0, 1))) for own in table.reshape(-1, 6, 100, 3)]
    step, start = PEERS[name]
    # The peer searches the same ranges on the same scales.
    free = [p for p in MODELS[name].learning.values() if p.free]
    low, high, skew = np.array([(p.low, p.high, p.skew) for p in free]).T

    @jax.jit
    @jax.value_and_grad
    def loss(u, blocks):
        x = low + (high - low) * jnp.expm1(skew * u) / np.expm1(skew)

        def block(rows):
            return jax.lax.scan(lambda memory, trial: step(x, memory, *trial), start, rows)[1]

        return -jax.vmap(block)(blocks).sum()

    def downhill(u, blocks):
        value, gradient = loss(u, blocks)
        return float(value), np.asarray(gradient)

    reached = {}

    def peer():
        rng, bounds = np.random.default_rng(0), [(0, 1)] * len(free)
        reached["peer"] = [
            -np.nanmin(
                [
                    minimize(downhill, u, (own,), "L-BFGS-B", jac=True, bounds=bounds).fun
                    for u in rng.uniform(0.1, 0.9, (3, len(free)))
                ]
            )
            for own in people
        ]

    def ours():
        reached["ours"] = fit(trials, name, progress=False)["log_likelihood"]

    downhill(np.full(len(free), 0.5), people[0])
    own, other = seconds(ours, n_rounds=3), seconds(peer, n_rounds=2)
    print(f"  {name}, {n_people} people: {own:.2f} s against {other:.2f} s, {other / own:.1f}x")
    print(f"    log-likelihood {sum(reached['ours']):.3f} against {sum(reached['peer']):.3f}")


def growth():
    print("Growth. Microseconds per trial")
    for n in (6_000, 20_000):
        each = seconds(partial(simulate, "fixed", Q, n_trials=n)) / n
        print(f"  simulate fixed, one block of {n:,} trials: {each * 1e6:.1f}")
    for name in ("rl", "fixed"):
        for n in (6, 24, 96, 384):
            trials = simulate(name, [Q] * n, n_trials=100)
            run = partial(fit, trials, f"{name}_per_block", progress=False)
            each = seconds(run, n_rounds=2) / len(trials)
            print(f"  fit {name}_per_block, {n} blocks of 100 trials: {each * 1e6:.0f}")


def main():
    likelihoods()
    print("Fits to 600 choices each, against JAX with SciPy")
    against_jax("rl", 50)
    against_jax("fixed", 10)
    trials = simulate("fixed", [Q] * 6, n_trials=100, n_participants=50)
    fit(trials.query("participant == 1"), progress=False)
    whole = seconds(partial(fit, trials, progress=False), n_rounds=1)
    print(f"  the six default models, 50 people: {whole:.1f} s")
    growth()


if __name__ == "__main__":
    main()
