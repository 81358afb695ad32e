import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import integrate, stats

import bellmark as bm
from bellmark.deep import policy_losses
from bellmark.deep.distributions import Categorical, Gaussian, Squashed
from bellmark.deep.noise import MEMORIES, Noise, ParameterNoise
from bellmark.deep.returns import generalised_advantages, standardised
from bellmark.envs.actions import Parts, Ranges


def test_advantages_by_hand():
    """The second step is cut short in a state worth 10, and the fourth terminates."""
    columns = [[1, 2, 3, 4], [0.5, 0.5, 0.5, 0], [1, 1, 2, 2], [1, 10, 2, 99]]
    ended, valid = np.array([[False], [True], [False], [True]]), np.ones((4, 1), bool)
    found = generalised_advantages(*np.array(columns, float)[:, :, None], ended, valid, 0.5)
    assert found[:, 0].tolist() == [0.5 + 0.25 * 6, 6, 2 + 0.25 * 2, 2]


@pytest.mark.parametrize("seed", range(5))
def test_advantages_at_the_limits_are_td_errors_and_returns(seed):
    rng = np.random.default_rng(seed)
    rewards, values, ended = rng.normal(size=(30, 3)), rng.normal(size=(31, 3)), rng.random((30, 3)) < 0.2
    discounts = 0.9 * ~ended
    arguments = rewards, discounts, values[:-1], values[1:], ended, np.ones_like(ended)
    np.testing.assert_allclose(generalised_advantages(*arguments, 0.0), rewards + discounts * values[1:] - values[:-1])
    later, found = values[-1], generalised_advantages(*arguments, 1.0)
    for step in reversed(range(30)):
        later = rewards[step] + discounts[step] * later
        np.testing.assert_allclose(found[step] + values[step], later)


def test_standardising_equal_advantages_or_one_gives_zeros():
    assert abs(standardised(np.full(7, 0.1))).max() < 1e-6
    assert standardised(np.array([5.0])).tolist() == [0]
    assert standardised(np.array([1e-9, 3e-9])) == pytest.approx([-1, 1])


def test_the_clipped_objective_has_no_gradient_once_a_gain_passes_the_clip():
    ratios = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1], requires_grad=True)
    losses = policy_losses.clipped_surrogate(ratios, torch.tensor([2.0, -2, 2, -2, 2]), torch.tensor(0.2))
    assert losses.tolist() == pytest.approx([-2.4, 3, -1, 1.6, -2.2])
    assert torch.autograd.grad(losses.sum(), ratios)[0].tolist() == [0, 2, -2, 0, -2]


def test_a_centred_target_stands_for_the_plain_one():
    reward, discount, output, offset, unit = torch.tensor([3.0, 0.9, 2.0, 100.0, 5.0])
    target = policy_losses.centred_target(reward, discount, output, offset, unit)
    assert offset + unit * target == pytest.approx(3 + 0.9 * 110)


def test_only_what_lies_beyond_a_bound_is_held_back():
    limits = torch.tensor(Ranges(spaces.Box(np.float32([0, -np.inf]), np.float32([np.inf, 9]))).limits)
    assert policy_losses.excess(torch.tensor([[-3.0, -3], [4, 4]]), *limits).tolist() == [4, 9]


def test_the_parts_of_a_categorical_are_independent_and_keep_to_their_masks():
    logits, mask = torch.tensor([[4.0, 5, 9, 0, math.log(3), 50, 0]]), torch.tensor([[1, 1, 1, 1, 1, 0, 1]]).bool()
    policy = Categorical(logits, mask, (3, 2, 2))
    assert policy.log_probability(torch.tensor([[1.0, 1, 1]])).exp().item() == pytest.approx(0.017868 * 0.75, rel=1e-4)
    entropy = stats.entropy([0.006573, 0.017868, 0.975559]) + stats.entropy([0.25, 0.75])
    assert policy.entropy().item() == pytest.approx(entropy, rel=1e-4)
    drawn = policy.sample(torch.from_numpy(np.random.default_rng(0).gumbel(size=(20_000, 3, 3))))
    assert drawn.mean(0).tolist() == pytest.approx([0.017868 + 2 * 0.975559, 0.75, 1], abs=0.01)


def test_the_gaussian_agrees_with_scipy():
    policy, theirs = Gaussian(torch.tensor([[1.0, -2]]), torch.tensor([0.5, 3]).log()), stats.norm([1, -2], [0.5, 3])
    assert policy.log_probability(torch.tensor([[0.0, 4]])).item() == pytest.approx(theirs.logpdf([0, 4]).sum())
    assert policy.entropy().item() == pytest.approx(theirs.entropy().sum())


def test_the_squashed_density_integrates_to_one_and_stays_finite_at_the_bounds():
    policy = Squashed(torch.tensor([[0.7, 0.0]], dtype=torch.float64))
    actions, logs = policy.sample_with_log_probability(torch.linspace(-7, 7, 4001, dtype=torch.float64)[:, None])
    assert integrate.trapezoid(logs.exp(), actions[:, 0]) == pytest.approx(1, abs=1e-4)
    assert Squashed(torch.tensor([[60.0, 0]])).sample_with_log_probability(torch.zeros(1, 1))[1].isfinite().all()


@pytest.mark.parametrize("kind", MEMORIES)
def test_noise_has_unit_variance_and_its_stated_memory(kind):
    noise = Noise(MEMORIES[kind], 5_000, 2, np.random.default_rng(0))
    draws = [noise.draw() for _ in range(6)]
    assert np.var(draws) == pytest.approx(1, abs=0.04)
    assert (draws[0] * draws[5]).mean() == pytest.approx(np.mean(np.power(MEMORIES[kind], 5)), abs=0.04)


def test_parameter_noise_settles_where_it_moves_the_actions_by_its_scale():
    online, rng, distances = torch.zeros(400), np.random.default_rng(0), []
    noise = ParameterNoise(online, scale=0.2)
    for _ in range(60):
        noise.renew(lambda weights: 50 * weights, rng)
        distances.append(50 * noise.weights.std().item())
    assert np.mean(distances[30:]) == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_code_of_a_box_lies_in_it_and_its_ends_are_the_bounds(dtype):
    rng = np.random.default_rng(0)
    low = rng.normal(size=(2, 3)) * 100
    space = spaces.Box(low.astype(dtype), (low + rng.random((2, 3)) * [0, 1, 50]).astype(dtype), dtype=dtype)
    actions = Ranges(space)
    assert all(space.contains(action) for action in actions.decode_all(rng.normal(size=(200, 6)).astype(np.float32)))
    np.testing.assert_allclose(actions.decode_all(np.float32([[-1] * 6, [1] * 6])), [space.low, space.high])


def test_whole_numbers_share_the_codes_equally_and_open_ranges_keep_their_units():
    whole = Ranges(spaces.Box(3, 5, (1,), np.int64)).decode_all(np.linspace(-1, 1, 300)[:, None])
    assert np.bincount(whole[:, 0]).tolist() == [0, 0, 0, 100, 100, 100]
    endless = Ranges(spaces.Box(np.float32([-np.inf, 7, -1]), np.float32([np.inf, np.finfo(np.float32).max, 1])))
    assert (endless.unbounded, endless.decode(np.float32([30, 30, 30])).tolist()) == ([0, 1], [30, 38, 1])


def test_a_part_with_no_legal_choice_is_an_error():
    with pytest.raises(bm.BellmarkError, match="allows no action"):
        Parts(spaces.MultiDiscrete([2, 2])).read_mask([1, 1, 0, 0])
