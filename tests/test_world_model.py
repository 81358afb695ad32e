import gymnasium as gym
import numpy as np
import pytest
import torch
from probes import weights

import bellmark as bm
from bellmark.deep.inputs import Inputs
from bellmark.deep.sampler import Transitions
from bellmark.deep.world_model import WorldModel
from bellmark.envs.codecs import ObservationCodec

SIZE = 256


def real_batch():
    """Action 1 pays 3, adds 0.5 with noise 0.1, flips the switch 3 times in 4, and ends 1 in 5. Action 0 idles."""
    before = torch.stack([torch.randn(SIZE), torch.randint(2, (SIZE,)).float()], 1)
    actions = torch.randint(2, (SIZE,))
    flipped = (before[:, 1] + actions * (torch.rand(SIZE) < 0.75)) % 2
    after = torch.stack([before[:, 0] + actions * (0.5 + 0.1 * torch.randn(SIZE)), flipped], 1)
    discounts = 0.9 * (1 - actions * (torch.rand(SIZE) < 0.2))
    masks, next_masks = torch.ones(SIZE, 2, dtype=torch.bool), torch.stack([flipped < 2, actions == 0], 1)
    return Transitions(
        before[:, None], masks, actions, 3.0 * actions, discounts, after[:, None], next_masks, torch.ones(SIZE)
    )


def test_the_model_learns_rewards_endings_noise_and_masks():
    torch.manual_seed(0)
    space = gym.spaces.Tuple([gym.spaces.Box(-9, 9, (1,)), gym.spaces.Discrete(2)])
    model = WorldModel(Inputs(ObservationCodec(space), 1, True, False), 2, 0.9, torch.tensor(3.0))
    for _ in range(600):
        model.learn(real_batch())
    batch = real_batch()
    batch.masks[:, 0] = False
    model.imagine(batch)
    moves, flips = (batch.next_observations - batch.observations)[:, 0].T
    assert batch.actions.all()
    assert (moves.mean().item(), moves.std().item()) == pytest.approx((0.5, 0.1), abs=0.035)
    assert flips.abs().mean().item() == pytest.approx(0.75, abs=0.1)
    assert (batch.returns.mean().item(), batch.discounts.mean().item()) == pytest.approx((3, 0.72), abs=0.08)
    assert batch.next_masks.float().mean(0).tolist() == [1, 0]


def test_imagined_updates_learn_more_from_the_same_steps():
    def error(planning):
        settings = {"n_step": 1, "target_rate": 0.003, "target_every": 1, "warmup_steps": 200, "average_rate": 0.1}
        agent = bm.train("dqn", "bellmark/Grid4x4-v0", planning=planning, steps=2400, evaluate_every=0, **settings)
        return np.abs([agent.value(state) + steps for state, steps in ((1, 1), (2, 2), (3, 3), (6, 3))]).mean()

    assert error(4) < 0.5 * error(0)


def test_planning_continues_exactly():
    settings = {"planning": 1, "update_every": 1, "warmup_steps": 50, "epsilon_steps": 99, "final_rate_share": 1}
    for out, budgets in (("broken", [280, 340]), ("unbroken", [340])):
        for steps in budgets:
            bm.train("dqn", "CartPole-v1", steps=steps, out=out, batch_size=8, **settings)
    assert weights("broken/last.safetensors") == weights("unbroken/last.safetensors")
