import pytest
import torch

from bellmark.deep import losses
from bellmark.deep.optimisers import Moments, adam, centred_rmsprop, clip_norm


def estimates(*rows):
    return torch.tensor(rows, dtype=torch.float32)[:, :, None]


def test_target_takes_the_best_legal_action_and_stops_at_termination():
    following = estimates([1, 5, 3], [1, 5, 3], [1, 5, 3])
    masks = torch.tensor([[True, True, True], [True, False, True], [True, True, True]])
    targets = losses.q_learning_target(torch.ones(3), torch.tensor([0.5, 0.5, 0]), following, following, masks)
    assert targets.flatten().tolist() == [3.5, 2.5, 1]


def test_double_target_values_the_online_choice():
    target = losses.q_learning_target(torch.zeros(1), torch.ones(1), estimates([1, 5]), estimates([9, 0]), None)
    assert target.item() == 1


def test_action_gap_is_to_the_best_legal_action():
    gap = losses.action_gaps(estimates([9, 5, 3]), torch.tensor([2]), torch.tensor([[False, True, True]]))
    assert gap.item() == 2


def test_dueling_values_average_to_the_state_value():
    assert losses.dueling_estimates(estimates([10, 1, 2, 6])).flatten().tolist() == [8, 9, 13]


def test_quantile_loss_by_hand():
    # Levels 1/4 and 3/4. The errors are 0.5 and 3 for the first quantile, and -0.5 and 2 for the second.
    loss = losses.quantile_huber(torch.tensor([[0.0, 1.0]]), torch.tensor([[0.5, 3.0]]))
    assert loss.item() == pytest.approx((0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 4)


def test_quantile_loss_is_least_at_the_quantiles():
    targets, best = torch.linspace(0, 1000, 1001)[None], torch.tensor([[125.0, 375, 625, 875]])
    for nudge in torch.cat([torch.eye(4), -torch.eye(4)]) * 10:
        assert losses.quantile_huber(best, targets) < losses.quantile_huber(best + nudge, targets)


def test_adam_agrees_with_pytorch():
    rng = torch.Generator().manual_seed(0)
    ours = torch.randn(50, generator=rng)
    theirs, moments = ours.clone().requires_grad_(), Moments.for_weights(ours)
    optimiser = torch.optim.Adam([theirs], lr=0.01, eps=0.1)
    for _ in range(30):
        theirs.grad = torch.randn(50, generator=rng)
        adam(ours, theirs.grad, moments, torch.tensor(0.01), 0.1)
        optimiser.step()
    torch.testing.assert_close(ours, theirs.detach())


def test_rmsprop_is_centred_with_its_constant_inside_the_root():
    weights = torch.zeros(1)
    moments = Moments.for_weights(weights)
    for gradient in (2.0, -1.0):
        centred_rmsprop(weights, torch.tensor([gradient]), moments, torch.tensor(0.1), 0.01)
    first = -0.1 * 2 / (0.2 - 0.1**2 + 0.01) ** 0.5
    second = 0.1 / (0.24 - 0.045**2 + 0.01) ** 0.5
    assert weights.item() == pytest.approx(first + second, rel=1e-5)


@pytest.mark.parametrize("step", [adam, centred_rmsprop])
def test_an_idle_weight_comes_to_rest_with_no_denormal_average(step):
    weights, rate = torch.zeros(2), torch.tensor(0.1)
    moments = Moments.for_weights(weights)
    step(weights, torch.tensor([1.0, 1e-19]), moments, rate, 1e-8)
    for _ in range(900):
        before = weights.clone()
        step(weights, torch.zeros(2), moments, rate, 1e-8)
    assert moments.first.tolist() == [0, 0]
    assert moments.second.min() > torch.finfo().smallest_normal
    assert torch.equal(weights, before)


def test_clipping_leaves_small_gradients_alone():
    assert clip_norm(torch.tensor([3.0, 4.0]), 10).tolist() == [3, 4]
    assert clip_norm(torch.tensor([3.0, 4.0]), 2.5).tolist() == [1.5, 2]
