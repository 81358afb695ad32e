"""Policy gradients and continuous control, beside Stable-Baselines3, SBX and Rejax."""

import os
import tempfile
from unittest import mock

import bellmark as bm
from benchmarks import plants as own
from benchmarks.harness import bellmark, row, trained
from benchmarks.races import SEEDS, race_of_steps, race_to, warm_up

RACES = [
    ("ddpg", "Pendulum-v1", -200, ["sb3 ddpg", "sbx ddpg"]),
    ("td3", "Pendulum-v1", -200, ["sb3 td3", "sbx td3", "rejax td3"]),
    ("sac", "Pendulum-v1", -200, ["sb3 sac", "sbx sac", "rejax sac"]),
    ("a2c", "CartPole-v1", 475, ["sb3 a2c"]),
    ("ppo", "CartPole-v1", 475, ["sb3 ppo", "sbx ppo", "rejax ppo"]),
    ("ppo", "LunarLander-v3", 200, ["sb3 ppo", "sbx ppo"]),
    ("auto", "MountainCarContinuous-v0", 90, ["sb3 sac", "sbx td3", "rejax sac", "rejax td3", "rejax ppo"]),
]
# rl-zoo's settings in our words. PPO's rate and clip fall to 0 there, which costs nothing.
PLAIN = "--no-layer-norm --no-normalise --rewards raw --final-rate-share 1 --average-rate 1 --evaluate-every 0"
ZOO_PPO = f"""{PLAIN} --envs 8 --rollout-steps 32 --batch-size 256 --epochs 20 --trace-decay 0.8 --gamma 0.98
    --entropy-bonus 0 --learning-rate 1e-3 --clip 0.2 --max-gradient-norm 0.5 --hidden 64,64 --activation tanh"""
ZOO_SAC = f"""{PLAIN} --envs 1 --hidden 256,256 --batch-size 256 --update-every 1 --policy-delay 1 --n-step 1
    --warmup-steps 100 --learning-rate 1e-3 --actor-rate-share 1 --target-rate 0.005 --temperature 1 --noise gaussian"""
PUCKWORLD = "bellmark/PuckWorldContinuous-v0"
PLANT_EPISODES = 200


def scores():
    """Seconds until 100 episodes average the goal. Target: a third of the best peer's; half if that is under 20."""
    for race in RACES:
        race_to(*race, patience=3, least_wait=25)  # Long enough to settle the target.


def zoo():
    """Steps a second at rl-zoo's settings. Target: 3x Stable-Baselines3, and ahead of SBX."""
    race_of_steps("ppo", "CartPole-v1", 100_000, {"bellmark": ZOO_PPO})
    ways = {"bellmark": ZOO_SAC, "bellmark in float32": f"{ZOO_SAC} --precision float32"}
    race_of_steps("sac", "Pendulum-v1", 8_000, ways)


def cheetah():
    """Seconds until 100 episodes of HalfCheetah average 4,800, with auto. Target: 900."""
    warm_up("auto", "HalfCheetah-v5")
    for seed in SEEDS:
        with trained("HalfCheetah-v5", "--until", 4_800, "--minutes", 15, "--seed", seed, algorithm="auto") as run:
            score = run["metrics"].get("confirming_return", run["metrics"]["evaluation_return"])
        print(f"  seed {seed}: {score:,.0f} after {run['steps']:,} steps, {run['wall']:.0f} s", flush=True)


def thrust():
    """The share of episodes of continuous PuckWorld that reach the target after 30 s of DDPG. Target: 95%."""
    warm_up("ddpg", PUCKWORLD)
    shares = []
    for seed in SEEDS:
        with trained(PUCKWORLD, "--minutes", 0.5, "--seed", seed, algorithm="ddpg") as run:
            shares.append(bellmark("eval", run["out"], "--episodes", 1000)["terminated"] / 10)
    row("reached", shares, "%")


def plants():
    """The share of the way from random play to the best controller, after 1 minute on defaults. Target: 95%."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, BELLMARK_CACHE=cache):
        for plant in own.PLANTS:
            missed = [algorithm for algorithm in ("auto", "ddpg", "sac", "ppo") if closed(plant, algorithm) < 95]
            for algorithm in missed:  # A run this short never waits for a build, but uses one that is there.
                warm_up(algorithm, f"{own.__file__}:{plant.__name__}")
                closed(plant, algorithm)


def closed(plant, algorithm):
    best, random = (own.mean_return(plant, policy, PLANT_EPISODES) for policy in (plant().best, own.at_random(plant)))
    shares = []
    for seed in SEEDS:
        with trained(f"{own.__file__}:{plant.__name__}", "--minutes", 1, "--seed", seed, algorithm=algorithm) as run:
            agent = bm.load(run["out"])
        shares.append(100 * (own.mean_return(plant, agent.act, PLANT_EPISODES) - random) / (best - random))
    label = f"{plant.__name__} (from {random:,.6g} to {best:,.6g}), {algorithm}, {agent.settings.execution}"
    return row(label, shares, "%")
