"""The algorithms, by name. Their code is imported only when it is used."""

import pkgutil
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bellmark.core.errors import unknown_name
from bellmark.core.settings import AlgorithmSettings

if TYPE_CHECKING:
    from bellmark.core.agent_file import AgentRecord
    from bellmark.core.user_code import UserCode
    from bellmark.runs.agents import Agent


@dataclass(frozen=True)
class Algorithm:
    """Each part is named as `module:attribute`."""

    summary: str
    settings: str
    # presets(settings class) -> their names and values
    presets: str
    # plan(typed settings, preset, budget, setup) -> Plan
    plan: str
    # learner(settings, setup) -> Learner
    learner: str
    # agent(record, the user's network or features) -> Agent
    agent: str
    # source(what the user named, its arguments) -> an environment or a game
    source: str = "envs.source:open_source"

    def part(self, name: str) -> Any:
        return pkgutil.resolve_name(f"bellmark.{getattr(self, name)}")

    @property
    def settings_class(self) -> type[AlgorithmSettings]:
        return self.part("settings")


def _classic(settings: str, summary: str) -> Algorithm:
    parts = ("presets:presets_of", "plan:plan", "learner:ClassicLearner", "agent:ClassicAgent")
    return Algorithm(summary, *(f"classic.{part}" for part in (f"algorithms:{settings}", *parts)))


def _linear_policy(settings: str, summary: str) -> Algorithm:
    parts = {"learner": "LinearPolicyLearner", "agent": "LinearPolicyAgent"}
    return replace(
        _classic(settings, summary), **{part: f"classic.policy_learner:{name}" for part, name in parts.items()}
    )


def _deep_policy(name: str, summary: str) -> Algorithm:
    parts = (
        f"policy_settings:{name}",
        "policy_presets:presets_of",
        "policy_plan:plan",
        f"{name.lower()}:{name}Learner",
    )
    return Algorithm(summary, *(f"deep.{part}" for part in (*parts, "policy_agent:NetworkAgent")))


def _deep(settings: str, learner: str, summary: str) -> Algorithm:
    parts = (f"dqn_settings:{settings}", "dqn_presets:presets_of", "dqn_plan:plan", learner, "q_agent:QAgent")
    return Algorithm(summary, *(f"deep.{part}" for part in parts))


GROUPS = {
    "Any": {
        # The algorithm that it picks makes the learner and the agent.
        "auto": Algorithm(
            "Picks the algorithm and preset that suit the environment, and says why.",
            *("auto:Auto", "auto:presets_of", "auto:plan", "", "", "auto:open_either"),
        ),
    },
    "Prediction": {
        "mc-prediction": _classic("MCPrediction", "First-visit or every-visit Monte Carlo."),
        "td": _classic("TD", "TD(0)."),
        "n-step-td": _classic("NStepTD", "TD that sums n rewards before it bootstraps."),
        "lambda-return": _classic("LambdaReturn", "TD(lambda) in the forward view."),
        "td-lambda": _classic("TDLambda", "TD(lambda) in the backward view, with traces."),
        "batch-mc": _classic("BatchMC", "The mean return of each state in recorded episodes."),
        "batch-td": _classic("BatchTD", "What TD converges to on recorded episodes."),
    },
    "Control": {
        "monte-carlo": _classic("MonteCarlo", "On-policy Monte Carlo, with fading exploration or exploring starts."),
        "off-policy-mc": _classic("OffPolicyMC", "Monte Carlo for the greedy policy, by weighted importance sampling."),
        "off-policy-td": _classic("OffPolicyTD", "Sarsa for the greedy policy, by importance sampling."),
        "sarsa": _classic("Sarsa", "On-policy TD control."),
        "n-step-sarsa": _classic("NStepSarsa", "Sarsa that sums n rewards before it bootstraps."),
        "expected-sarsa": _classic("ExpectedSarsa", "Sarsa with the mean over the next action."),
        "sarsa-lambda": _classic("SarsaLambda", "Sarsa with traces."),
        "q-learning": _classic("QLearning", "Off-policy TD control."),
        "double-q": _classic("DoubleQ", "Q-learning with two tables, against the bias of a maximum."),
        "q-lambda": _classic("QLambda", "Watkins's Q-learning with traces."),
    },
    "Models": {
        "q-planning": _classic("QPlanning", "Q-learning only on samples from a counted model."),
        "dyna-q": _classic("DynaQ", "Q-learning on real steps and on samples from a counted model."),
        "dyna-q-plus": _classic("DynaQPlus", "Dyna-Q that returns to what it has long left untried."),
        "prioritised-sweeping": _classic("PrioritisedSweeping", "Updates from a counted model, most urgent first."),
    },
    "Linear": {
        "linear-mc": _classic("LinearMC", "Gradient Monte Carlo prediction."),
        "linear-td": _classic("LinearTD", "Semi-gradient TD prediction."),
        "linear-td-lambda": _classic("LinearTDLambda", "Semi-gradient TD(lambda) prediction."),
        "lstd": _classic("LSTD", "Least-squares TD prediction."),
        "tdc": _classic("TDC", "TD prediction with gradient correction, which is stable off policy."),
        "linear-sarsa": _classic("LinearSarsa", "Semi-gradient Sarsa(lambda)."),
        "linear-q": _classic("LinearQ", "Semi-gradient Q-learning."),
        "lspi": _classic("LSPI", "Least-squares policy iteration."),
    },
    "Linear policies": {
        "linear-reinforce": _linear_policy("LinearReinforce", "The policy gradient from whole returns."),
        "qac": _linear_policy("QAC", "Actor-critic that follows q(s, a)."),
        "advantage-ac": _linear_policy("AdvantageAC", "Actor-critic that follows q(s, a) - v(s)."),
        "td-ac": _linear_policy("TDAC", "Actor-critic that follows the TD error."),
        "td-lambda-ac": _linear_policy("TDLambdaAC", "The same, with traces."),
    },
    "Deep": {
        "dqn": _deep("DQN", "dqn:DQNLearner", "Deep Q-learning, for a finite set of actions."),
        "deep-td": _deep("DeepTD", "deep_td:DeepTDLearner", "TD prediction with a network for v(s)."),
    },
    "Deep policies": {
        "reinforce": _deep_policy("Reinforce", "The policy gradient from whole returns, for any actions."),
        "a2c": _deep_policy("A2C", "Advantage actor-critic, for any actions."),
        "ppo": _deep_policy("PPO", "Proximal policy optimisation, for any actions."),
        "ddpg": _deep_policy("DDPG", "Deep deterministic policy gradient, for continuous actions."),
        "td3": _deep_policy("TD3", "DDPG with twin critics and a smoothed target."),
        "sac": _deep_policy("SAC", "Soft actor-critic, for continuous actions."),
    },
    "Games": {
        "alphazero": Algorithm(
            "Self-play with a search that a network guides.",
            settings="alphazero.settings:AlphaZero",
            presets="alphazero.settings:presets_of",
            plan="alphazero.plan:plan",
            learner="alphazero.learner:AlphaZeroLearner",
            agent="alphazero.agent:GameAgent",
            source="games.catalogue:open_game",
        ),
    },
}
ALGORITHMS = {name: algorithm for group in GROUPS.values() for name, algorithm in group.items()}


def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown_name("algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]


def make_agent(record: AgentRecord, code: UserCode | None = None) -> Agent:
    return find_algorithm(record.description["algorithm"]).part("agent")(record, code)
