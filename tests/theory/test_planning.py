import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from pcutils.papers.liu2025_tasks import experiment_table
from pcutils.theory.planning import bias_scores, disagreement, planned_weights, power, predictions
from pcutils.theory.softmax import describe, softmax_policy

pytestmark = pytest.mark.filterwarnings("error")

Q = 0.2 + 0.6 * np.eye(3)
SKEWED = [0.6, 0.2, 0.2]
GRADED = np.array([[1, 0.5, 0], [1, 0.5, 0], [0.5, 0, 1]])
CAPACITIES = [0.1, 0.4, 0.7]


@pytest.mark.parametrize(("q", "p"), [(Q, SKEWED), (GRADED, None), (experiment_table(), None)])
@pytest.mark.parametrize("capacity", [0, 0.1, 0.6])
def test_compression_uses_its_capacity_and_softmax_earns_the_same(q, p, capacity):
    compression, softmax = (describe(policy, q, p) for policy in predictions(q, capacity, p))
    assert compression["complexity"] == pytest.approx(capacity, abs=1e-5)
    assert softmax["reward"] == pytest.approx(compression["reward"])


def test_no_softmax_policy_is_closer():
    compression, _ = predictions(GRADED, 0.3)
    best = optimize.minimize_scalar(
        lambda beta: special.rel_entr(compression, softmax_policy(GRADED, beta)).sum() / 3,
        bounds=(0, 50),
    )
    assert disagreement(GRADED, 0.3)["divergence"].item() == pytest.approx(best.fun / np.log(2))


def test_at_zero_capacity_the_disagreement_has_a_closed_form():
    q = pd.DataFrame(np.eye(2), ["common", "rare"], ["left", "right"])
    row = disagreement(q, [0], pd.Series({"rare": 0.25, "common": 0.75})).iloc[0]
    assert (row["state"], row["action"]) == ("rare", "left")
    assert (row["compression"], row["softmax"]) == pytest.approx((1, 0.25))
    assert row["divergence"] == pytest.approx(stats.entropy([0.75, 0.25], base=2))


def test_the_theories_agree_in_a_symmetric_task_and_with_ample_capacity():
    assert disagreement(Q, [0, 0.5, 1.5])["divergence"].max() < 1e-9
    assert disagreement(Q, [2, np.inf], SKEWED)["divergence"].max() < 1e-9


def test_the_unit_of_reward_does_not_matter():
    np.testing.assert_allclose(
        predictions(1e4 * GRADED - 7, 0.3), predictions(GRADED, 0.3), atol=1e-6
    )


@pytest.mark.parametrize(
    ("q", "p", "options"),
    [
        (Q, SKEWED, {"strength": 0}),
        (Q, SKEWED, {"strength": 0, "key_bias": 0.3}),
        (GRADED, None, {"strength": 0}),
        (GRADED, None, {"strength": 0, "alpha": 0.2}),
        (Q, None, {}),  # ideal compressors, in a task where the theories agree
    ],
)
def test_power_falls_to_the_nominal_level_with_no_effect(q, p, options):
    plan = power(q, CAPACITIES, p, participants=[15, 100], trials=[30, 120], **options)
    alpha = options.get("alpha", 0.05)
    margin = 3.5 * np.sqrt(alpha * (1 - alpha) / 2000)
    np.testing.assert_allclose(plan[["power", "false_positives"]], alpha, atol=margin)


def test_power_grows_with_participants_trials_and_strength():
    def grid(**options):
        plan = power(Q, CAPACITIES, SKEWED, participants=[8, 16], trials=[30, 60], **options)
        return plan.pivot(index="participants", columns="trials", values="power").to_numpy()

    weak = grid(strength=0.1)
    assert (np.diff(weak, axis=0) > 0).all() and (np.diff(weak, axis=1) > 0).all()
    assert (grid(strength=0.2) > weak).all()
    assert (grid(strength=0.1, key_bias=0.5) < weak).all()
    np.testing.assert_array_equal(grid(strength=0.1), weak)


def test_power_agrees_with_the_noncentral_t_distribution():
    compression, softmax = predictions(Q, 0.4, SKEWED)
    rng = np.random.default_rng(1)
    counts = rng.multinomial([60, 20, 20], 0.1 * compression + 0.9 * softmax, size=(1500, 3))
    scores = bias_scores(counts, Q, planned_weights(Q, 0.4, SKEWED))
    expected = stats.nct.sf(stats.t.isf(0.025, 19), 19, np.sqrt(20) * scores.mean() / scores.std())
    plan = power(Q, 0.4, SKEWED, participants=20, trials=100, strength=0.1)
    assert plan["power"].item() == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("beta", [-1, 0.5, 3])
def test_fitting_beta_leaves_only_a_second_order_bias(beta):
    q, weights = np.array([[1, 0.6, 0]]), np.array([[0, 1, 0]])

    def bias_in_sds(n):
        tables = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
        chance = stats.multinomial.pmf(tables, n, special.softmax(beta * q[0]))
        scores = bias_scores(tables[:, None], q, weights)
        return abs(chance @ scores) / np.sqrt(chance @ scores**2)

    # Uncorrected, it would fall only as the square root of the number of trials.
    short = bias_in_sds(20)
    assert bias_in_sds(40) < short / 2
    assert short < 20**-1.5 * 2


def test_a_perfect_responder_scores_zero():
    q = np.array([[1, 0.5, 0.49], [0, 0.3, 1]])
    assert bias_scores([[[9, 0, 0], [0, 0, 4]]], q, planned_weights(q, 0.2)).item() == 0


def test_no_power_is_given_for_a_test_that_is_not_valid():
    plan = power([[1, 0.6, 0], [0, 0.6, 1]], CAPACITIES, participants=500, trials=2)
    assert plan["false_positives"].item() > 0.2
    assert plan["power"].isna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"participants": 1}, "at least 2"),
        ({"participants": []}, "participants"),
        ({"trials": 2.5}, "trials"),
        ({"capacities": [-0.1]}, "capacity"),
        ({"capacities": [np.nan]}, "capacity"),
        ({"capacities": []}, "capacity"),
        ({"p_state": [0.5, 0.5]}, "p_state"),
        ({"strength": 2}, "strength"),
        ({"strength": [0.1, 0.2]}, "strength must be one number"),
        ({"key_bias": -1}, "key_bias"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        power(Q, **{"capacities": 0.3, "participants": 10, "trials": 30} | change)


def test_sizes_may_come_from_linspace():
    plan = power(Q, 0.3, SKEWED, participants=np.linspace(10, 20, 2), trials=30.0, experiments=10)
    assert plan[["participants", "trials"]].to_numpy().tolist() == [[10, 30], [20, 30]]


def test_bad_counts_and_weights_are_refused():
    with pytest.raises(ValueError, match="finite"):
        bias_scores(np.ones((2, 3, 3)), Q, Q * np.nan)
    with pytest.raises(ValueError, match="shape"):
        bias_scores(np.ones((3, 3)), Q, Q)
    with pytest.raises(ValueError, match="whole numbers"):
        bias_scores(np.full((2, 3, 3), 1 / 3), Q, Q)
