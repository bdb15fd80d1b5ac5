"""Faults that show only at some parameters, or inside a callee, and flat likelihoods."""

import io
import math
from types import FunctionType, ModuleType

import cloudpickle
import numba
import numpy as np
import pandas as pd
import pytest

from pcutils import compare, fit, fit_population, simulate
from pcutils.models import (
    BETA,
    MODELS,
    RATE,
    Parameter,
    evaluate,
    learner,
    observe,
    softmax,
    states,
    table,
    trace,
    where,
)
from tests.learners import Q, learners

TRIALS = learners(n_people=2)
SHARE = Parameter(0.0, 1.0)


@learner(beta=BETA, alpha=RATE, bonus=SHARE, start=Parameter(0.9, 0.9), stop=Parameter(2.0, 2.0))
def inflates(block, beta, alpha, bonus, start, stop):
    """Double the policy if `bonus` is between `start` and `stop`. It runs on lanes."""
    q = table(block, 0.0)
    for t in range(block.n_trials):
        for s in states(block, t):
            softmax(q[s], beta, block.policy[s])
            for a in range(block.n_actions):
                block.policy[s, a] *= where((bonus > start) * (bonus < stop), 2.0, 1.0)
        s, a, r = observe(block, t)
        q[s, a] += alpha * (r - q[s, a])


INFLATE, TURN_NAN, GO_NEGATIVE, PEEK = range(4)


@learner(beta=BETA, x=SHARE, fault=SHARE, start=SHARE, stop=SHARE)
def _faulty(block, beta, x, fault, start, stop):
    """Commit a fault if `x` is from `start` to `stop`. It runs on floats."""
    q = np.zeros((block.n_states, block.n_actions))
    for t in range(block.n_trials):
        s = block.state[t]
        softmax(q[s], beta, block.policy[s])
        if start <= x <= stop:
            if fault == INFLATE:
                block.policy[s, 0] += 0.01
            elif fault == TURN_NAN:
                block.policy[s, 0] = math.nan
            elif fault == GO_NEGATIVE:
                block.policy[s, 0] -= 1
                block.policy[s, 1] += 1
            else:
                block.policy[s] /= 2
                block.policy[s, block.action[t]] += 0.5
        s, a, r = observe(block, t)
        if not math.isnan(r):
            q[s, a] += x * (r - q[s, a])


def faulty(fault, start, stop):
    return _faulty.but("faulty", fault=fault, start=start, stop=stop)


@pytest.mark.parametrize("analyse", [fit, fit_population])
def test_a_policy_that_grows_in_part_of_a_range_is_refused(analyse):
    with pytest.raises(ValueError, match=r"inflates does not sum to one when bonus = [\d.]+\. "):
        analyse(TRIALS, inflates)


def test_the_same_learner_passes_in_a_narrower_range():
    own = fit(TRIALS, inflates.but(bonus=(0, 0.9)))
    np.testing.assert_allclose(
        own["log_likelihood"], fit(TRIALS, "rl")["log_likelihood"], atol=1e-3
    )
    assert list(own["not_identified"]) == ["bonus", "bonus"]


@pytest.mark.parametrize(
    ("start", "stop"),
    [(0.9, 1), (0, 0), (1, 1), (0.5, 0.7), (0.41, 0.42)],
    ids=["top", "lower end", "upper end", "first try", "sliver"],
)
@pytest.mark.parametrize(
    ("fault", "message"),
    [(INFLATE, "does not sum to one"), (TURN_NAN, "is NaN"), (GO_NEGATIVE, "negative probability")],
)
def test_the_fault_and_its_parameter_are_named(fault, message, start, stop):
    with pytest.raises(ValueError, match=rf"{message} when x = [\d.]+\. With beta = "):
        fit(TRIALS, faulty(fault, start, stop))


@pytest.mark.parametrize("fault", [INFLATE, TURN_NAN])
def test_given_parameters_are_checked(fault):
    model = faulty(fault, 0.123, 0.123)
    values = {"beta": 3, "x": 0.123}
    for analyse in (evaluate, trace):
        with pytest.raises(ValueError, match="when x = 0.123"):
            analyse(TRIALS, model, values)
    with pytest.raises(ValueError, match="when x = 0.123"):
        simulate(model, Q, values)


def test_nan_is_found_among_options_and_is_not_blamed_on_missing_feedback():
    schedule = pd.DataFrame({"participant": 1, "block": 1, "state": 1, "q1": [0.8] * 60})
    schedule["q2"] = [0.2, np.nan] * 30
    schedule["q3"] = [np.nan, 0.2] * 30
    schedule["shown"] = np.arange(60) % 5 > 0
    trials = simulate("rl", schedule, feedback="shown")
    with pytest.raises(ValueError, match="is NaN when x = "):
        fit(trials, faulty(TURN_NAN, 0.9, 1), feedback="shown")


def test_a_peek_is_found_across_the_range_and_at_the_fit():
    with pytest.raises(ValueError, match="sees a trial before it chooses: at .*x = 1,"):
        fit_population(TRIALS, faulty(PEEK, 0.95, 1))
    with pytest.raises(ValueError, match="sees a trial before it chooses: at .*x = 0.4"):
        fit(TRIALS, faulty(PEEK, 0.41, 0.45))


@numba.njit
def nudge(values, place, step):
    values[place] += step


@numba.njit("void(float64[:], int64, float64)")
def declared(values, place, step):
    values[place] -= step


@numba.njit
def recursive(values, place, step):
    if step > 1:
        recursive(values, place, step / 2)
    else:
        nudge(values, place, step)


toolbox = ModuleType("toolbox")
toolbox.nudge = nudge


def by_name(block, reach):
    for t in range(block.n_trials):
        block.policy[:] = 1 / block.n_actions
        nudge(np.zeros(3), int(reach), 1.0)
        observe(block, t)


def by_module(block, reach):
    for t in range(block.n_trials):
        block.policy[:] = 1 / block.n_actions
        toolbox.nudge(np.zeros(3), int(reach), 1.0)
        observe(block, t)


def by_closure(callee):
    def enclosed(block, reach):
        for t in range(block.n_trials):
            block.policy[:] = 1 / block.n_actions
            callee(np.zeros(3), int(reach), 4.0)
            observe(block, t)

    return enclosed


@pytest.mark.parametrize(
    "function",
    [by_name, by_module, by_closure(declared), by_closure(recursive)],
    ids=["by name", "in a module", "with a signature", "through another"],
)
def test_an_index_past_the_end_in_a_callee_gets_its_line(function):
    nudge(np.zeros(3), 0, 1.0)  # It is now compiled without checks.
    model = learner(reach=Parameter(0.0, 3.5))(function)
    message = r"line \d+ of .*\n +values\[place\] .= step\nIndexError.*reach = 3"
    with pytest.raises(ValueError, match=message):
        fit(TRIALS, model)
    sound = cloudpickle.loads(cloudpickle.dumps(model.but(reach=(0, 2.5))))
    np.testing.assert_allclose(fit(TRIALS, sound)["log_likelihood"], 120 * np.log(1 / 3))
    assert not nudge.targetoptions.get("boundscheck")


def test_a_callee_may_be_defined_later_in_another_file_and_then_mended(tmp_path):
    notebook = {"__name__": "notebook", "np": np, "numba": numba, "observe": observe}

    def run_cell(name, source):
        path = tmp_path / name
        path.write_text(source)
        exec(compile(source, str(path), "exec"), notebook)

    model = learner(reach=SHARE)(FunctionType(by_name.__code__, notebook))
    header = "@numba.njit\ndef nudge(values, place, step):\n"
    run_cell("wrong.py", header + "    values[place + 1000000000] += step\n")
    with pytest.raises(ValueError, match=r"line 3 of .*wrong.py:\n +values\[place \+ 1"):
        fit(TRIALS, model)
    run_cell("right.py", header + "    values[place] += step\n")
    assert len(fit(TRIALS, model)) == 2


def test_parameters_are_not_identified_if_no_reward_came():
    trials = learners(n_people=3)
    trials.loc[trials["participant"] == 2, "reward"] = 0
    fits = fit(trials, ["rl", "rl_sticky", "fixed"], reward_range=(0, 1))
    marks = fits.set_index(["participant", "model"])["not_identified"]
    assert marks[2, "rl"] == "beta alpha"
    assert marks[2, "rl_sticky"] == "beta alpha"
    assert marks[2, "fixed"] == "beta alpha_theta alpha_v alpha_p"
    assert marks[1, "rl"] == marks[3, "rl"] == ""
    assert fits.columns.get_loc("not_identified") == fits.columns.get_loc("at_bound") - 1


def test_only_the_unrewarded_level_of_a_split_is_marked():
    trials = TRIALS.assign(reward=TRIALS["reward"].where(TRIALS["block"] == 1, 0))
    assert list(fit(trials, "rl_per_block")["not_identified"]) == ["beta_2", "beta_2"]


def test_a_prior_does_not_identify_a_parameter():
    model = MODELS["rl"].but(alpha=Parameter(0, 1, prior=(2, 2)))
    fits = fit(TRIALS.assign(reward=0), model, reward_range=(0, 1))
    assert list(fits["not_identified"]) == ["beta alpha", "beta alpha"]


def test_ordinary_learners_are_not_marked():
    fits = fit(learners(n_people=30), ["rl", "rl_sticky", MODELS["rl"].but("set", beta=3, alpha=1)])
    assert (fits["not_identified"] == "").all()


def test_saved_fits_work_with_or_without_the_column():
    fits = fit(TRIALS, ["rl", "rl_sticky"])
    saved = pd.read_csv(io.StringIO(fits.to_csv(index=False)))
    for each in (saved, saved.drop(columns="not_identified")):
        np.testing.assert_allclose(evaluate(TRIALS, "rl", each)["bic"], fits["bic"][::2])
        pd.testing.assert_frame_equal(compare(each), compare(fits))
        pd.testing.assert_frame_equal(simulate("rl", Q, each), simulate("rl", Q, fits))


@learner(beta=BETA)
def recentres_rewards(block, beta):
    rewards = block.reward
    rewards -= 0.5
    q = np.zeros((block.n_states, block.n_actions))
    for t in range(block.n_trials):
        softmax(q[block.state[t]], beta, block.policy[block.state[t]])
        s, a, r = observe(block, t)
        q[s, a] = r


@learner(beta=BETA)
def misuses_a_helper(block, beta):
    q = np.zeros((block.n_states, block.n_actions))
    for t in range(block.n_trials):
        n_values = 2 if block.n_trials == 20 else 3
        softmax(q[block.state[t], :n_values], beta, block.policy[block.state[t]])
        observe(block, t, q[:1, :1])


@pytest.mark.parametrize(
    ("model", "n_trials", "message"),
    [
        (recentres_rewards, 20, "writes to block.reward"),
        (misuses_a_helper, 20, "fewer values than places"),
        (misuses_a_helper, 30, "must be a states x actions table"),
    ],
)
def test_a_learner_that_would_spoil_memory_is_refused(model, n_trials, message):
    with pytest.raises(ValueError, match=message):
        fit(learners(n_people=1, n_trials=n_trials), model)
