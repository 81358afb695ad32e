"""Each classic algorithm: its rule, the settings that it offers, and its defaults."""

# ruff: noqa: RUF012 - The base class declares these class variables.

from bellmark.classic.settings import (
    Ascending,
    Averaging,
    Baseline,
    Blending,
    Classic,
    Controlling,
    Correcting,
    Curious,
    Forgetting,
    LeastSquares,
    Offline,
    OffPolicy,
    OnFeatures,
    OnTable,
    Planning,
    Sampling,
    SeveralSteps,
    Slowing,
    Starts,
    Stepping,
    Sweeping,
    Tracing,
    Visits,
    WholeEpisodes,
)
from bellmark.core.settings import Predicting

GENTLE = {"step_size": 0.25, "patience": 1.0}
LINEAR_PREDICTION = {"step_size": 0.5, "final_step_size": 2e-4}
LINEAR_CONTROL = {"step_size": 0.4, "final_step_size": 0.02, "epsilon": 0.05, "budgets": (2_000_000, 200_000)}
# On policy, a uniformly random action makes whatever lies near a penalty look bad. The learner keeps away, and has
# stopped exploring by the time that this is no longer so. Softmax drops the ruinous actions first.
ON_POLICY = {
    "exploration": "softmax",
    "temperature": 3.0,
    "final_temperature": 0.003,
    "step_size": 0.1,
    "patience": 1e4,
}
POLICY = {"step_size": 0.1, "final_step_size": 0.002, "budgets": (4_000_000, 200_000)}
# An actor that follows a learned q must be slower than its critic, or the two chase each other.
SLOW_POLICY = POLICY | {"policy_step_size": 0.02, "final_policy_step_size": 1e-4}
PLANNING = {"budgets": (2_000_000, 100_000)}


class MCPrediction(OffPolicy, Averaging, Visits, WholeEpisodes, OnTable, Classic):
    algorithm, rule, usual = "mc-prediction", "episodes:Returns", {"visits": "first", "trace_decay": 1.0}


class TD(OffPolicy, Slowing, SeveralSteps, OnTable, Classic):
    algorithm, rule, usual = "td", "n_step:NStep", {"step_size": 1.0, "patience": 1.0}


class NStepTD(TD):
    algorithm, usual = "n-step-td", GENTLE | {"n_step": 4}


class LambdaReturn(Predicting, Slowing, Blending, Offline, WholeEpisodes, OnTable, Classic):
    algorithm, rule, usual = "lambda-return", "episodes:Returns", GENTLE


class TDLambda(OffPolicy, Slowing, Tracing, Offline, OnTable, Classic):
    algorithm, rule, usual = "td-lambda", "traces:Traces", GENTLE


class BatchMC(Predicting, Visits, WholeEpisodes, OnTable, Classic):
    algorithm, rule = "batch-mc", "batch:BatchMonteCarlo"


class BatchTD(Predicting, OnTable, Classic):
    algorithm, rule = "batch-td", "batch:BatchTD"


class MonteCarlo(Controlling, Starts, Averaging, Forgetting, Visits, WholeEpisodes, OnTable, Classic):
    algorithm, rule, usual = "monte-carlo", "episodes:Returns", {"visits": "first", "trace_decay": 1.0}


class OffPolicyMC(Controlling, Forgetting, WholeEpisodes, OnTable, Classic):
    algorithm, rule = "off-policy-mc", "episodes:Returns"
    # Only an episode's greedy end is learned from, and over a long one a few huge weights drown all later returns.
    usual = {"trace_decay": 1.0, "greedy_target": True, "step_size": None, "recency": 3.0, "longest_episode": 30}


class OffPolicyTD(Controlling, Slowing, SeveralSteps, OnTable, Classic):
    algorithm, rule, usual = "off-policy-td", "n_step:NStep", {"greedy_target": True, "step_size": 0.25, "epsilon": 0.5}


class Sarsa(Controlling, Slowing, SeveralSteps, OnTable, Classic):
    algorithm, rule, usual = "sarsa", "n_step:NStep", ON_POLICY


class NStepSarsa(Sarsa):
    algorithm, usual = "n-step-sarsa", ON_POLICY | {"n_step": 4, "step_size": 0.05, "patience": 3e3}


class ExpectedSarsa(Controlling, Slowing, OnTable, Classic):
    algorithm, rule, usual = "expected-sarsa", "one_step:ExpectedSarsa", ON_POLICY


class SarsaLambda(Controlling, Slowing, Tracing, OnTable, Classic):
    algorithm, rule, usual = (
        "sarsa-lambda",
        "traces:Traces",
        ON_POLICY | {"step_size": 0.05, "trace_decay": 0.5, "patience": 3e4},
    )


class QLearning(Controlling, Slowing, OnTable, Classic):
    algorithm, rule = "q-learning", "one_step:QLearning"


class DoubleQ(Controlling, Slowing, OnTable, Classic):
    algorithm, rule = "double-q", "one_step:DoubleQ"


class QLambda(Controlling, Slowing, Tracing, OnTable, Classic):
    algorithm, rule, usual = "q-lambda", "traces:Traces", {"greedy_target": True}


class LinearMC(OffPolicy, Stepping, WholeEpisodes, OnFeatures, Classic):
    algorithm, rule, usual = (
        "linear-mc",
        "episodes:Returns",
        LINEAR_PREDICTION | {"trace_decay": 1.0, "step_size": 0.01, "final_step_size": 1e-5},
    )


class LinearTD(OffPolicy, Stepping, SeveralSteps, OnFeatures, Classic):
    algorithm, rule, usual = "linear-td", "n_step:NStep", LINEAR_PREDICTION


class LinearTDLambda(OffPolicy, Stepping, Tracing, OnFeatures, Classic):
    algorithm, rule, usual = (
        "linear-td-lambda",
        "traces:Traces",
        LINEAR_PREDICTION | {"step_size": 0.15, "final_step_size": 1e-4},
    )


class LSTD(OffPolicy, LeastSquares, OnFeatures, Classic):
    algorithm, rule, usual = "lstd", "least_squares:LeastSquaresTD", {"budgets": (1_000_000, 100_000)}


class TDC(OffPolicy, Stepping, Correcting, OnFeatures, Classic):
    algorithm, rule, usual = "tdc", "gradient_td:Corrected", LINEAR_PREDICTION | {"correction_ratio": 1e-4}


class LinearSarsa(Controlling, Stepping, Tracing, OnFeatures, Classic):
    algorithm, rule, usual = "linear-sarsa", "traces:Traces", LINEAR_CONTROL | {"trace_decay": 0.9}


class LinearQ(Controlling, Stepping, Tracing, OnFeatures, Classic):
    algorithm, rule, usual = "linear-q", "traces:Traces", LINEAR_CONTROL | {"greedy_target": True, "trace_decay": 0.0}


class LSPI(Controlling, LeastSquares, Sampling, OnFeatures, Classic):
    algorithm, rule, usual = "lspi", "least_squares:PolicyIteration", {"budgets": (50_000, 50_000)}


class LinearReinforce(Ascending, Baseline, Stepping, WholeEpisodes, OnFeatures, Classic):
    algorithm, rule = "linear-reinforce", "policy_gradient:Reinforce"
    usual = POLICY | {"step_size": 0.02, "final_step_size": 0.001}


class QAC(Ascending, Stepping, Blending, OnFeatures, Classic):
    algorithm, rule, usual = (
        "qac",
        "policy_gradient:QActorCritic",
        SLOW_POLICY | {"baseline": False, "budgets": (20_000_000, 200_000)},
    )


class AdvantageAC(QAC):
    algorithm, usual = "advantage-ac", SLOW_POLICY


class TDAC(Ascending, Stepping, OnFeatures, Classic):
    algorithm, rule, usual = "td-ac", "policy_gradient:TDActorCritic", POLICY | {"trace_decay": 0.0}


class TDLambdaAC(Ascending, Stepping, Blending, OnFeatures, Classic):
    algorithm, rule, usual = "td-lambda-ac", "policy_gradient:TDActorCritic", POLICY


class QPlanning(Controlling, Planning, Slowing, OnTable, Classic):
    algorithm, rule, usual = "q-planning", "dyna:Dyna", PLANNING | {"learns_directly": False}


class DynaQ(Controlling, Planning, Slowing, OnTable, Classic):
    algorithm, rule, usual = "dyna-q", "dyna:Dyna", PLANNING


class DynaQPlus(Controlling, Planning, Curious, Slowing, OnTable, Classic):
    algorithm, rule = "dyna-q-plus", "dyna:Dyna"
    # It is for worlds that change, so it never stops exploring or learning.
    usual = PLANNING | {"bonus": 1e-3, "epsilon": 0.1, "final_epsilon": 0.1, "step_size": 0.5, "patience": None}


class PrioritisedSweeping(Controlling, Planning, Sweeping, OnTable, Classic):
    algorithm, rule, usual = "prioritised-sweeping", "sweeping:Prioritised", PLANNING | {"planning": 5}
