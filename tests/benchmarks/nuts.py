"""The model of `fit_population` in JAX, written from its equations, and two samplers of it.

Each sampler returns draws x chains x quantities: the means, the spreads and the correlations on the
link scale, and then each person's place in each parameter's range.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nutpie
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS
from numpyro.infer.util import initialize_model
from nutpie.compiled_pyfunc import from_pyfunc

N_ACTIONS = 3
CHAINS = 2
#: The lower bound, the upper bound and the skew of each parameter.
RANGES = {
    "rl": {"beta": (0.1, 30, 4), "alpha": (0, 1, 5)},
    "rlwm_free": {
        "beta": (0.1, 50, 4),
        "alpha": (0, 1, 5),
        "decay": (0, 1, 2),
        "wm_capacity": (2, 5, 0),
        "wm_weight": (0, 1, 0),
        "gamma": (0, 1, 2),
    },
}


def natural(z, low, high, skew):
    place = jax.nn.sigmoid(z)
    if skew:
        place = jnp.expm1(skew * place) / np.expm1(skew)
    return low + (high - low) * place


def side_by_side(trials):
    """Lay out blocks of one set size as trials x ... x blocks. Short blocks are padded with 0."""
    blocks = trials.groupby(["person", "block"])
    column = blocks.ngroup().to_numpy()
    row = blocks.cumcount().to_numpy()
    shape = row.max() + 1, column.max() + 1
    shown = np.zeros((shape[0], trials["set_size"].iloc[0], shape[1]), "f4")
    chosen = np.zeros((shape[0], N_ACTIONS, shape[1]), "f4")
    reward = np.zeros(shape, "f4")
    state = blocks["state"].rank(method="dense").to_numpy(int) - 1
    shown[row, state, column] = 1
    chosen[row, trials["action"].to_numpy(int) - 1, column] = 1
    reward[row, column] = trials["reward"]
    return blocks["person"].first().to_numpy(), (shown, chosen, reward)


def look_up(table, shown, chosen, beta):
    """Give the chosen action's value, and its log probability under a softmax."""
    values = (table * shown[:, None]).sum(axis=0)
    value = (values * chosen).sum(axis=0)
    return value, beta * value - jnp.log(jnp.exp(beta * values).sum(axis=0))


def rl(data, beta, alpha):
    def step(q, trial):
        shown, chosen, reward = trial
        value, log_p = look_up(q, shown, chosen, beta)
        q += shown[:, None] * chosen * alpha * (reward - value)
        return q, log_p * chosen.sum(axis=0)

    q = jnp.zeros((data[0].shape[1], N_ACTIONS, len(beta)))
    return jax.lax.scan(step, q, data)[1].sum()


def rlwm_free(data, beta, alpha, decay, wm_capacity, wm_weight, gamma):
    set_size = data[0].shape[1]
    weight = wm_weight * jnp.minimum(wm_capacity / set_size, 1)

    def step(tables, trial):
        q, w = tables
        shown, chosen, reward = trial
        learnt, log_p_learnt = look_up(q, shown, chosen, beta)
        recalled, log_p_recalled = look_up(w, shown, chosen, beta)
        p = weight * jnp.exp(log_p_recalled) + (1 - weight) * jnp.exp(log_p_learnt)
        cell = shown[:, None] * chosen
        rate = jnp.where(reward > 0, 1, gamma)
        q += cell * rate * alpha * (reward - learnt)
        w += cell * rate * (reward - recalled)
        w += decay * (1 / N_ACTIONS - w)
        return (q, w), jnp.log(p) * chosen.sum(axis=0)

    start = jnp.full((set_size, N_ACTIONS, len(beta)), 1 / N_ACTIONS)
    return jax.lax.scan(step, (start, start), data)[1].sum()


def model_of(trials, name):
    trials = trials[~trials["missed"]]
    trials = trials.assign(person=trials["participant"].factorize()[0])
    n_people = trials["person"].max() + 1
    ranges = list(RANGES[name].values())
    size = len(ranges)
    laid_out = [side_by_side(own) for _, own in trials.groupby("set_size")]
    log_likelihood = {"rl": rl, "rlwm_free": rlwm_free}[name]

    def model():
        mean = numpyro.sample("mean", dist.Normal(0, 2).expand([size]))
        spread = numpyro.sample("spread", dist.HalfNormal(1).expand([size]))
        # Barnard, McCulloch & Meng (2000), Eq 8, as a density against the flat LKJ prior.
        root = numpyro.sample("root", dist.LKJCholesky(size, 1))
        inverse_diagonal = (jnp.linalg.inv(root) ** 2).sum(axis=0)
        log_determinant = 2 * jnp.log(jnp.diag(root)).sum()
        log_prior = -(size + 1) * (log_determinant + jnp.log(inverse_diagonal).sum() / 2)
        numpyro.factor("uniform correlations", log_prior)

        # The usual advice: centred where people are well measured, and otherwise not.
        scale = spread[:, None] * root
        if name == "rl":
            people = dist.MultivariateNormal(mean, scale_tril=scale).expand([n_people])
            z = numpyro.sample("z", people)
        else:
            z = mean + numpyro.sample("noise", dist.Normal().expand([n_people, size])) @ scale.T
        values = [natural(z[:, j], *ranges[j]) for j in range(size)]
        total = sum(log_likelihood(data, *(v[who] for v in values)) for who, data in laid_out)
        numpyro.factor("choices", total)

        correlations = (root @ root.T)[np.triu_indices(size, 1)]
        places = jax.nn.sigmoid(z).ravel()
        numpyro.deterministic("reported", jnp.concatenate([mean, spread, correlations, places]))

    return model


def with_numpyro(trials, name, n_warm_up, n_draws):
    """Return the draws, and the CPU and elapsed seconds after compilation."""
    kernel = NUTS(model_of(trials, name))
    starts = [kernel.init(jax.random.PRNGKey(c), n_warm_up, None, (), {}) for c in range(CHAINS)]
    constrain = kernel.postprocess_fn((), {})

    def step(state, _):
        state = kernel.sample(state, (), {})
        return state, constrain(state.z)["reported"]

    def chain(state):
        return jax.lax.scan(step, state, length=n_warm_up + n_draws)[1]

    run = jax.jit(chain).lower(starts[0]).compile()
    cpu, elapsed = time.process_time(), time.perf_counter()
    draws = np.stack([run(state) for state in starts], axis=1)[n_warm_up:]
    return draws, time.process_time() - cpu, time.perf_counter() - elapsed


def with_nutpie(trials, name, n_warm_up, n_draws):
    """Return the draws, and the CPU and elapsed seconds after compilation."""
    start, potential, constrain, _ = initialize_model(jax.random.PRNGKey(0), model_of(trials, name))
    vector, unravel = ravel_pytree(start.z)
    with_gradient = jax.jit(jax.value_and_grad(lambda x: -potential(unravel(x))))
    reported = jax.jit(lambda x: constrain(unravel(x))["reported"])

    def log_density(x):
        value, gradient = with_gradient(x)
        return float(value), np.asarray(gradient, float)

    def expand(x):
        return {"reported": np.asarray(reported(x), float)}

    vector = np.asarray(vector, float)
    log_density(vector)  # compiles
    shape = expand(vector)["reported"].shape
    compiled = from_pyfunc(
        len(vector),
        lambda: log_density,
        lambda *seeds: expand,
        [np.dtype(float)],
        [shape],
        ["reported"],
    )
    cpu, elapsed = time.process_time(), time.perf_counter()
    trace = nutpie.sample(
        compiled, draws=n_draws, tune=n_warm_up, chains=CHAINS, cores=1, seed=0, progress_bar=False
    )
    draws = trace.posterior["reported"].to_numpy().swapaxes(0, 1)
    return draws, time.process_time() - cpu, time.perf_counter() - elapsed
