import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.nn import functional

import bellmark as bm
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.inputs import Inputs
from bellmark.deep.networks import Convolutions
from bellmark.deep.statistics import RunningMoments
from bellmark.envs.codecs import ObservationCodec


def image_inputs(shape, stack=1, differences=False):
    return Inputs(ObservationCodec(spaces.Box(0, 255, shape, np.uint8)), stack, True, differences)


@pytest.mark.parametrize(("channels", "stack"), [(1, 4), (3, 1), (1, 1), (2, 1), (4, 2)])
def test_convolving_blocks_is_the_strided_convolution(channels, stack):
    torch.manual_seed(0)
    inputs = image_inputs((20, 24, channels), stack)
    (field,) = inputs.images
    frames = torch.randint(256, (2, stack, 20 * 24 * channels), dtype=torch.uint8)
    layers = Convolutions("5:8/4", inputs.image_shape(field))
    assert layers.block == 4
    plain = frames.view(2, stack, 20, 24, channels).permute(0, 1, 4, 2, 3).reshape(2, -1, 20, 24) / 255
    kernel = layers[0].weight.view(5, stack, 4, 4, channels, 2, 2).permute(0, 1, 4, 5, 2, 6, 3).reshape(5, -1, 8, 8)
    expected = functional.conv2d(plain, kernel, layers[0].bias, stride=4)
    torch.testing.assert_close(layers[0](inputs.image(frames, field, 4, torch.float32)), expected)
    torch.testing.assert_close(inputs.image(frames, field, 1, torch.float32), plain)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_differences_show_motion_and_the_newest_frame_less_the_background(dtype):
    inputs = image_inputs((8, 8), stack=3, differences=True)
    inputs.fit(np.full(64, 100.0), np.full(64, 2.0), images_too=True)
    frames = torch.tensor([110, 120, 104], dtype=torch.uint8)[None, :, None].repeat(1, 1, 64)
    assert inputs.image(frames, inputs.images[0], 1, dtype)[0, :, 0, 0].tolist() == [-5, 8, 2]


def test_numbers_are_standardised_and_categories_one_hot():
    codec = ObservationCodec(spaces.Tuple([spaces.Box(-1e4, 1e4, (3,)), spaces.MultiDiscrete([2, 3])]))
    inputs = Inputs(codec, 1, True, False)
    inputs.fit(np.array([1000, 0, 0, 9, 9.0]), np.array([2, 2**-30, 0, 9, 9]), images_too=False)
    row = torch.tensor([[[1004, 2**-30, 50, 1, 2]]])
    assert torch.cat(inputs.vector(row), 1).tolist() == [[2, 1, 10, 0, 1, 0, 0, 1]]


def test_running_moments_agree_with_numpy():
    rows = np.random.default_rng(0).normal(1000, 0.1, (500, 3)).astype(np.float32)
    moments = RunningMoments(3)
    for part in np.array_split(rows, 7):
        moments.add(part)
        found = moments.mean_and_deviation()
    np.testing.assert_allclose(found, [rows.mean(0, dtype=float), rows.std(0, dtype=float)])


@pytest.mark.parametrize("is_ours", [False, True])
def test_flat_weights_give_the_modules_own_output(is_ours):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, (2, 3)), torch.nn.Flatten(), torch.nn.Linear(48, 2))
    network, images = FlatNetwork(module, is_ours), torch.rand(2, 3, 5, 5)
    torch.testing.assert_close(network(network.flatten(), {}, images), module(images))


def test_layers_are_built_as_written():
    layers = Convolutions("3:3/1p, max:2/2", (1, 6, 8))
    images = torch.randn(2, 1, 6, 8)
    expected = functional.max_pool2d(functional.conv2d(images, layers[0].weight, layers[0].bias, padding=1).relu(), 2)
    assert layers.features == 3 * 3 * 4
    torch.testing.assert_close(layers(images), expected.permute(0, 2, 3, 1).flatten(1))
    with pytest.raises(bm.BellmarkError, match="do not fit"):
        Convolutions("3:3/1,max:5/1", (1, 6, 8))
    with pytest.raises(bm.BellmarkError, match="'32x8' is not like"):
        bm.DQN(convolutions="32x8")
