"""Rejax on gymnax's compiled environments, with the settings in its repository's configs/gymnax.

python rejax_until.py ALGORITHM ENV SCORE SEED
"""

import json
import sys

import jax
import rejax
from rejax.evaluate import evaluate

# Rejax writes into these, so an actor and a critic cannot share one.
SWISH, RELU = {"activation": "swish"}, {"activation": "relu"}
DQN = {"agent": "DuelingQNetwork", "agent_kwargs": SWISH, "num_envs": 10, "batch_size": 100}
DQN |= {"max_grad_norm": 10, "learning_rate": 1e-3, "num_epochs": 5, "total_timesteps": 100_000, "eval_freq": 2_500}
DQN |= {"eps_start": 1, "eps_end": 0.05, "exploration_fraction": 0.5, "gamma": 0.99, "ddqn": True}
PPO = {"num_envs": 5, "num_steps": 100, "gae_lambda": 0.95, "clip_eps": 0.2, "vf_coef": 0.5}
# Where a file evaluates every 100 steps, which would take most of the time, this does so every 500.
REPLAY = {"num_envs": 1, "buffer_size": 10_000, "total_timesteps": 10_000, "eval_freq": 500, "gamma": 0.99}
SAC = REPLAY | {"agent_kwargs": SWISH, "fill_buffer": 256, "batch_size": 256, "target_entropy_ratio": None}
TD3 = REPLAY | {
    "fill_buffer": 1_000,
    "batch_size": 100,
    "target_noise": 0.2,
    "target_noise_clip": 0.5,
    "policy_delay": 2,
}
SETTINGS = {
    "dqn CartPole-v1": DQN | {"buffer_size": 50_000, "fill_buffer": 5_000, "polyak": 0.98},
    "dqn Acrobot-v1": DQN | {"buffer_size": 10_000, "fill_buffer": 1_000, "target_update_freq": 200},
    "ppo CartPole-v1": PPO
    | {"agent_kwargs": {"activation": "tanh"}, "num_epochs": 5, "num_minibatches": 5, "learning_rate": 7.5e-4}
    | {"max_grad_norm": 0.5, "total_timesteps": 100_000, "eval_freq": 1_000, "gamma": 0.99, "ent_coef": 0.01},
    "sac Pendulum-v1": SAC | {"learning_rate": 0.01, "num_epochs": 1, "polyak": 0.98, "normalize_observations": True},
    "td3 Pendulum-v1": TD3
    | {"actor_kwargs": SWISH, "critic_kwargs": {**SWISH}, "learning_rate": 1e-3, "num_epochs": 1, "polyak": 0.95}
    | {"max_grad_norm": 100, "exploration_noise": 0.3, "normalize_observations": True},
    "ppo MountainCarContinuous-v0": PPO
    | {"agent_kwargs": RELU, "num_epochs": 10, "num_minibatches": 10, "learning_rate": 3e-4, "max_grad_norm": 10}
    | {"total_timesteps": 200_000, "eval_freq": 2_000, "gamma": 0.9, "ent_coef": 0.0},
    "sac MountainCarContinuous-v0": SAC
    | {"num_envs": 32, "learning_rate": 5e-3, "num_epochs": 32, "polyak": 0.99}
    | {"total_timesteps": 50_000, "eval_freq": 5_000},
    "td3 MountainCarContinuous-v0": TD3
    | {"actor_kwargs": RELU, "critic_kwargs": {**RELU}, "learning_rate": 2e-3, "gamma": 0.98, "polyak": 0.995}
    | {"max_grad_norm": 10, "exploration_noise": 0.2},
}

name, env, score, seed = sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4])
algorithm = getattr(rejax, name.upper()).create(env=env, **SETTINGS[f"{name} {env}"])
# The steps in one of its iterations.
stride = algorithm.num_envs * getattr(algorithm, "num_steps", 1) * (algorithm.policy_delay if name == "td3" else 1)


@jax.jit
def train_and_play(state):
    rounds = algorithm.eval_freq // stride
    state = jax.lax.fori_loop(0, rounds, lambda _, state: algorithm.train_iteration(state), state)
    limit = algorithm.env_params.max_steps_in_episode
    _, returns = evaluate(algorithm.make_act(state), state.rng, algorithm.env, algorithm.env_params, 100, limit)
    return state, returns.mean()


state, passed = jax.jit(algorithm.init_state)(jax.random.PRNGKey(seed)), False
while not passed and state.global_step < algorithm.total_timesteps:
    state, mean = train_and_play(state)
    passed = bool(mean >= score)
print(json.dumps({"passed": passed, "steps": int(state.global_step)}))
