import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from probes import Counter

from bellmark import BellmarkError
from bellmark.deep.replay import Replay
from bellmark.envs.pool import Step
from bellmark.envs.source import open_source

FLOAT = np.dtype(np.float32)


def draw(replay, size=400, gamma=0.5, importance=0.0):
    batch = replay.blank_batch(size)
    replay.sample(batch, np.random.default_rng(0), gamma, importance)
    return batch


def filled_from(pool, n_step, steps=30):
    replay, actions = Replay(500, pool.count, 1, FLOAT, 0, 1, n_step), np.zeros(pool.count, np.int64)
    step = pool.start()
    for _ in range(steps):
        replay.add(step, actions, step.rewards, step.terminated)
        pool.send(actions)
        step = pool.receive()
    return replay


def transitions(batch):
    columns = (batch.observations.ravel(), batch.returns, batch.discounts, batch.next_observations.ravel())
    return set(zip(*(column.tolist() for column in columns), strict=True))


def test_the_successor_at_a_truncation_is_never_the_reset_value():
    replay = filled_from(open_source(Counter).pool(2, seed=0), n_step=1)
    assert transitions(draw(replay)) == {(0, 1, 0.5, 1), (1, 2, 0.5, 2), (2, 3, 0.5, 3)}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_same_returns(mode):
    def make():
        return gym.vector.SyncVectorEnv([lambda: Counter(2), lambda: Counter(3)], autoreset_mode=mode)

    replay = filled_from(open_source(make).pool(2, seed=0), n_step=2)
    assert transitions(draw(replay)) == {(0, 2, 0.25, 2), (1, 2, 0.5, 2), (1, 3.5, 0.25, 3), (2, 3, 0.5, 3)}


@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_a_slow_reference(seed):
    """Each observation is its own row number, so a sample says which transition it claims to be."""
    rng = np.random.default_rng(seed)
    envs, stack, n_step = (int(n) for n in rng.integers(1, 5, 3))
    capacity = 4 * envs * (n_step + stack) + int(rng.integers(30))
    replay = Replay(capacity, envs, 1, FLOAT, 2, stack, n_step)
    step, episodes, current, number = Step.blank(envs, 1, FLOAT, 2), [], [None] * envs, 0
    for time in range(int(rng.integers(20, 150))):
        actions, rewards, terminal = (
            rng.integers(5, size=envs),
            rng.integers(9, size=envs) * 1.0,
            rng.random(envs) < 0.1,
        )
        step.acted[:] = (rng.random(envs) < 0.9) & (time > 0)
        step.started[:] = (rng.random(envs) < 0.15) | (time == 0)
        for env in range(envs):
            if step.acted[env]:
                number += 1
                step.reached[env], step.reached_masks[env] = number, [True, number % 2]
                current[env].append((number, actions[env], rewards[env], terminal[env]))
            if step.started[env]:
                number += 1
                step.observations[env], step.masks[env] = number, [True, number % 2]
                current[env] = [(number, None, None, None)]
                episodes.append(current[env])
        replay.add(step, actions, rewards, terminal)

    def frames(episode, at):
        return [episode[i][0] if i >= 0 else 0 for i in range(at - stack + 1, at + 1)]

    expected = {}
    for episode in episodes:
        for at in range(len(episode) - 1):
            unfinished = any(episode is open_one for open_one in current) and at + n_step >= len(episode)
            if unfinished or episode[max(0, at - stack + 1)][0] <= number - capacity:
                continue
            total, discount, end = 0.0, 1.0, at
            while end < min(at + n_step, len(episode) - 1) and discount:
                end += 1
                total += discount * episode[end][2]
                discount *= 0 if episode[end][3] else 0.5
            masks = episode[at][0] % 2, episode[end][0] % 2
            expected[episode[at][0]] = (
                frames(episode, at),
                episode[at + 1][1],
                total,
                discount,
                frames(episode, end),
                masks,
            )

    reloaded = Replay(capacity, envs, 1, FLOAT, 2, stack, n_step)
    for name, column in replay.ring.columns.items():
        reloaded.ring.columns[name][:] = column
    reloaded.ring.end = replay.ring.end
    reloaded.load_state(replay.state())
    for store in (replay, reloaded):
        found = {}
        for before, mask, action, total, discount, after, next_mask, _ in zip(*draw(store), strict=True):
            masks = mask[1], next_mask[1]
            found[before[-1, 0]] = (before.ravel().tolist(), action, total, discount, after.ravel().tolist(), masks)
        assert found == expected


def test_priorities_set_the_chance_of_a_draw_and_its_weight():
    replay = filled_from(open_source(Counter, {"length": 3}).pool(1, seed=0), n_step=1, steps=4)
    errors = np.float32([1, 4, 25])[draw(replay, 3).observations.ravel().astype(int)]
    replay.prioritise(errors - 1e-3, exponent=0.5)
    batch = draw(replay, 800, importance=1.0)
    drawn = batch.observations.ravel().astype(int)
    np.testing.assert_allclose(np.bincount(drawn), [100, 200, 500], atol=1)
    np.testing.assert_allclose(batch.weights, np.array([1, 1 / 2, 1 / 5])[drawn], rtol=1e-4)


def test_a_million_atari_transitions_fit_in_seven_and_a_half_gigabytes():
    byte = np.dtype(np.uint8)
    small = Replay(4096, 4, 84 * 84, byte, 0, 4, 1)
    arrays = [*small.ring.columns.values(), *(v for v in vars(small).values() if isinstance(v, np.ndarray))]
    assert sum(array.nbytes for array in arrays) == pytest.approx(Replay.bytes_needed(4096, 84 * 84, byte, 0), abs=64)
    # Even games of 100 steps add only one row in a hundred.
    assert Replay.bytes_needed(1_010_000, 84 * 84, byte, 0) < 7.5e9


def test_a_replay_too_small_for_its_returns_is_refused():
    with pytest.raises(BellmarkError, match="at least 160"):
        Replay(100, 10, 1, FLOAT, 0, 1, 3)
