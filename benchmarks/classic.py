"""DQN on small problems, beside Stable-Baselines3, SBX and Rejax."""

import math

from benchmarks.harness import bellmark, peer, rate_after, row, trained

SEEDS = range(3)
ZOO_PEERS = {"Stable-Baselines3": "sb3", "SBX": "sbx"}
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
# A peer is stopped at this multiple of our median, or after 45 s if that is later.
PATIENCE = 4
PUCKWORLD = "bellmark/PuckWorld-v0"


def warm_up(env, *flags):
    with trained(env, *flags, "--steps", 1_000_000, "--episodes", 1):
        pass


def cartpole():
    """Steps a second at rl-zoo's CartPole settings. Target: 3x Stable-Baselines3, and ahead of SBX."""
    warm_up("CartPole-v1", *ZOO_CARTPOLE.split())
    peer("zoo.py", "sbx", "until", "CartPole-v1", 0, 0)
    runs = {name: [] for name in ("bellmark", *ZOO_PEERS)}
    for seed in SEEDS:
        with trained("CartPole-v1", *ZOO_CARTPOLE.split(), "--steps", ZOO_CARTPOLE_STEPS, "--seed", seed) as run:
            runs["bellmark"].append(run | {"rate": rate_after(run, 2_000)})
        for name, library in ZOO_PEERS.items():
            runs[name].append(peer("zoo.py", library, "cartpole", seed))
    for name, results in runs.items():
        row(f"{name}, whole process", [ZOO_CARTPOLE_STEPS / result["wall"] for result in results])
        row(f"{name}, after warm-up", [result["rate"] for result in results])


def until():
    """Seconds until 100 episodes average the goal. Target: a third of the best peer's; half if that is under 20."""
    for env, goal in GOALS.items():
        warm_up(env)
        times = []
        for seed in SEEDS:
            with trained(env, "--until", goal, "--seed", seed) as run:
                times.append(run["wall"])
        limit = max(45, PATIENCE * row(f"{env} {goal}, bellmark", times, " s"))
        commands = {name: ("zoo.py", library, "until") for name, library in ZOO_PEERS.items()}
        commands |= {"Rejax": ("rejax_until.py",)} if env in REJAX_HAS else {}
        for name, command in commands.items():
            peer(*command, env, -1e9, 0)  # Warms its caches.
            results = [peer(*command, env, goal, seed, limit=limit) for seed in SEEDS]
            times = [result["wall"] if result and result["passed"] else math.inf for result in results]
            row(f"{env} {goal}, {name}, stopped at {limit:.0f} s", times, " s")


def puckworld():
    """The share of episodes that reach the target after 30 s of training. Target: 95%."""
    warm_up(PUCKWORLD)
    shares = []
    for seed in SEEDS:
        with trained(PUCKWORLD, "--minutes", 0.5, "--seed", seed) as run:
            shares.append(bellmark("eval", run["out"], "--episodes", 1000)["terminated"] / 10)
    row("reached", shares, "%")
