"""Rejax's DQN on gymnax's compiled environments, with the settings in its repository's configs/gymnax.

python rejax_until.py ENV SCORE SEED
"""

import json
import sys

import jax
from rejax import DQN
from rejax.evaluate import evaluate

BOTH = {"agent": "DuelingQNetwork", "agent_kwargs": {"activation": "swish"}, "num_envs": 10, "batch_size": 100}
BOTH |= {"max_grad_norm": 10, "learning_rate": 1e-3, "num_epochs": 5, "total_timesteps": 100_000, "eval_freq": 2_500}
BOTH |= {"eps_start": 1, "eps_end": 0.05, "exploration_fraction": 0.5, "gamma": 0.99, "ddqn": True}
SETTINGS = {
    "CartPole-v1": BOTH | {"buffer_size": 50_000, "fill_buffer": 5_000, "polyak": 0.98},
    "Acrobot-v1": BOTH | {"buffer_size": 10_000, "fill_buffer": 1_000, "target_update_freq": 200},
}

env, score, seed = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
algorithm = DQN.create(env=env, **SETTINGS[env])


@jax.jit
def train_and_play(state):
    rounds = algorithm.eval_freq // algorithm.num_envs
    state = jax.lax.fori_loop(0, rounds, lambda _, state: algorithm.train_iteration(state), state)
    limit = algorithm.env_params.max_steps_in_episode
    _, returns = evaluate(algorithm.make_act(state), state.rng, algorithm.env, algorithm.env_params, 100, limit)
    return state, returns.mean()


state, passed = jax.jit(algorithm.init_state)(jax.random.PRNGKey(seed)), False
while not passed and state.global_step < algorithm.total_timesteps:
    state, mean = train_and_play(state)
    passed = bool(mean >= score)
print(json.dumps({"passed": passed, "steps": int(state.global_step)}))
