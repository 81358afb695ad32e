"""mctx_self_play.py PRECISION SEED GAMES SIMULATIONS CHANNELS BLOCKS MOVES: Gumbel self-play in pgx's Connect Four."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pgx
from pgx.experimental import auto_reset

PRECISION = jnp.dtype(sys.argv[1])
SEED, GAMES, SIMULATIONS, CHANNELS, BLOCKS, MOVES = map(int, sys.argv[2:])
ENV = pgx.make("connect_four")


def new_weights():
    """The shapes of bellmark's network."""
    rng = np.random.default_rng(SEED)
    shapes = [(3, 3, 4, CHANNELS), *[(3, 3, CHANNELS, CHANNELS)] * 2 * BLOCKS]
    shapes += [(CHANNELS, 8), (2 * CHANNELS + 8 * 42, 64), (64, 8)]
    layers = [(rng.normal(size=shape) / np.prod(shape[:-1]) ** 0.5, np.zeros(shape[-1])) for shape in shapes]
    return jax.tree.map(lambda array: jnp.asarray(array, PRECISION), layers)


def network(weights, observation):
    def convolve(features, layer):
        return (
            jax.lax.conv_general_dilated(features, layer[0], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            + layer[1]
        )

    stem, *tower, cells, summary, outputs = weights
    planes = observation.astype(PRECISION)
    features = jax.nn.relu(convolve(jnp.concatenate([planes, jnp.ones_like(planes)], -1), stem))
    for first, second in zip(tower[::2], tower[1::2], strict=True):
        features = jax.nn.relu(features + convolve(jax.nn.relu(convolve(features, first)), second))
    dense = jax.nn.relu(features @ cells[0] + cells[1]).reshape(len(features), -1)
    hidden = jax.nn.relu(
        jnp.concatenate([features.mean((1, 2)), features.max((1, 2)), dense], 1) @ summary[0] + summary[1]
    )
    both = (hidden @ outputs[0] + outputs[1]).astype(jnp.float32)
    return both[:, 1:], jnp.tanh(both[:, 0])


def simulate(weights, _, action, state):
    mover, state = state.current_player, jax.vmap(ENV.step)(state, action)
    logits, value = network(weights, state.observation)
    reward, discount = state.rewards[jnp.arange(GAMES), mover], jnp.where(state.terminated, 0.0, -1.0)
    logits = jnp.where(state.legal_action_mask, logits, -1e9)
    return mctx.RecurrentFnOutput(reward=reward, discount=discount, prior_logits=logits, value=value), state


@jax.jit
def move(weights, state, key):
    key, searching, stepping = jax.random.split(key, 3)
    logits, value = network(weights, state.observation)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
    found = mctx.gumbel_muzero_policy(weights, searching, root, simulate, SIMULATIONS, ~state.legal_action_mask)
    return jax.vmap(auto_reset(ENV.step, ENV.init))(state, found.action, jax.random.split(stepping, GAMES)), key


def main():
    weights, key = new_weights(), jax.random.PRNGKey(SEED)
    state, key = jax.block_until_ready(move(weights, jax.vmap(ENV.init)(jax.random.split(key, GAMES)), key))
    state, key = jax.block_until_ready(move(weights, state, key))
    began = time.perf_counter()
    for _ in range(MOVES):
        state, key = move(weights, state, key)
    jax.block_until_ready(state)
    print(json.dumps({"rate": MOVES * GAMES * SIMULATIONS / (time.perf_counter() - began)}))


main()
