"""DQN on small problems, beside Stable-Baselines3, SBX and Rejax."""

from benchmarks.harness import bellmark, row, trained
from benchmarks.races import SEEDS, race_of_steps, race_to, warm_up

ZOO_CARTPOLE_STEPS = 50_000
# rl-zoo's settings in our words. Its target network is copied between rounds of 128 updates, and never within one.
ZOO_CARTPOLE = """
    --envs 1 --hidden 256,256 --no-layer-norm --no-double --no-dueling --no-normalise --rewards raw --loss huber
    --n-step 1 --learning-rate 2.3e-3 --final-rate-share 1 --max-gradient-norm 10 --batch-size 64
    --replay-size 100000 --warmup-steps 1000 --update-every 256 --updates 128 --target-every 128 --target-rate 1
    --average-rate 1 --epsilon-end 0.04 --epsilon-steps 7000 --evaluate-every 0
"""
GOALS = {"CartPole-v1": 475, "Acrobot-v1": -100, "LunarLander-v3": 200}
REJAX_HAS = ("CartPole-v1", "Acrobot-v1")
PUCKWORLD = "bellmark/PuckWorld-v0"


def cartpole():
    """Steps a second at rl-zoo's CartPole settings. Target: 3x Stable-Baselines3, and ahead of SBX."""
    race_of_steps("dqn", "CartPole-v1", ZOO_CARTPOLE_STEPS, {"bellmark": ZOO_CARTPOLE})


def until():
    """Seconds until 100 episodes average the goal. Target: a third of the best peer's; half if that is under 20."""
    for env, goal in GOALS.items():
        race_to("dqn", env, goal, ["sb3 dqn", "sbx dqn", *["rejax dqn"] * (env in REJAX_HAS)])


def puckworld():
    """The share of episodes that reach the target after 30 s of training. Target: 95%."""
    warm_up("dqn", PUCKWORLD)
    shares = []
    for seed in SEEDS:
        with trained(PUCKWORLD, "--minutes", 0.5, "--seed", seed) as run:
            shares.append(bellmark("eval", run["out"], "--episodes", 1000)["terminated"] / 10)
    row("reached", shares, "%")
