"""An agent's network as an ONNX file, which is saved only once onnxruntime has agreed with the agent."""

import copy
import functools
import io
import operator
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from bellmark.alphazero.agent import check_trained_for
from bellmark.alphazero.judging_graph import JudgingGraph
from bellmark.alphazero.network import network_of
from bellmark.core.errors import BellmarkError, import_extra
from bellmark.core.files import write_bytes
from bellmark.deep import execution
from bellmark.deep.acting_graph import ActingGraph
from bellmark.envs.actions import Parts, Ranges, actions_of
from bellmark.envs.codecs import MASK_KEY
from bellmark.runs.agents import plays_a_game

Array = np.ndarray
OPSET, CASES = 18, 64
# Two runtimes round differently, so two actions of all but equal value may change places.
TIES_ALLOWED = 1
TOLERANCE, ENDLESS = 1e-3, 1e9


def write(agent: Any, path: Path, game: Any = None, arguments: dict[str, Any] | None = None) -> dict[str, Any]:
    """Returns the shapes and types of the graph's `inputs` and `outputs`."""
    runtime = import_extra("onnxruntime", "onnx")
    import_extra("onnxscript", "onnx")
    graph, given, expected, unit = _of_game(agent, game, arguments) if plays_a_game(agent) else _of_env(agent)
    content = _converted(graph, given)
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = session.run(None, {port.name: given[graph.inputs.index(port.name)] for port in session.get_inputs()})
    for ours, theirs in zip(expected, found, strict=True):
        differs = ~np.isclose(theirs, ours, rtol=0, atol=TOLERANCE * unit).reshape(CASES, -1).all(axis=1)
        if differs.sum() > TIES_ALLOWED:
            raise BellmarkError(
                f"The graph differs from the agent in {differs.sum()} of {CASES} cases, so it was not saved. A network "
                "of your own must not draw at random, or branch on its input."
            )
    write_bytes(path, content)
    ports = {"inputs": session.get_inputs(), "outputs": session.get_outputs()}
    return {
        side: {port.name: {"shape": port.shape, "type": port.type[7:-1]} for port in own} for side, own in ports.items()
    }


def _of_env(agent: Any) -> tuple[Any, list[Array], list[Array], Any]:
    """The graph, inputs for it, the agent's own answers to them, and the size of those."""
    graph, interface, rng = ActingGraph(agent), agent.interface, np.random.default_rng(0)
    space, actions = _tamed(interface.observation_space), actions_of(interface.action_space)
    space.seed(0)
    observations = [space.sample() for _ in range(CASES)]
    masks = rng.random((CASES, actions.count)) < 0.5
    for part in actions.split(masks) if isinstance(actions, Parts) else [masks]:
        part[np.arange(CASES), rng.integers(part.shape[1], size=CASES)] = True
    for observation, mask in zip(observations, masks, strict=True) if interface.observations.has_mask else ():
        own = space[MASK_KEY]
        is_split = isinstance(own, spaces.Tuple) and isinstance(actions, Parts)
        observation[MASK_KEY] = tuple(actions.split(mask.astype(np.int8))) if is_split else mask.astype(own.dtype)  # type: ignore[attr-defined]
    given = [
        np.array([functools.reduce(operator.getitem, field.path, observation) for observation in observations])
        for field in interface.observations.fields
    ]
    if graph.outputs == ["value"]:
        values = np.array([agent.value(observation) for observation in observations])
        return graph, given, [values], abs(values).max()
    chosen = [agent.act(one, mask if graph.takes_mask else None) for one, mask in zip(observations, masks, strict=True)]
    unit = actions.reach.reshape(interface.action_space.shape) if isinstance(actions, Ranges) else 1
    return graph, given + [masks] * graph.takes_mask, [np.array(chosen)], unit


def _tamed(space: Any) -> Any:
    """A copy to draw from. Bounds that stand for infinity would give samples that overflow."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _tamed(part) for key, part in space.spaces.items()})
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_tamed, space.spaces))
    if not isinstance(space, spaces.Box):
        return copy.deepcopy(space)
    low, high = space.low.astype(float), space.high.astype(float)
    low = np.where(low < -ENDLESS, np.minimum(high, 1) - 2, low)
    high = np.where(high > ENDLESS, low + 2, high)
    return spaces.Box(low.astype(space.low.dtype), high.astype(space.low.dtype), dtype=space.low.dtype.type)


def _of_game(agent: Any, named: Any, arguments: dict[str, Any] | None) -> tuple[Any, list[Array], list[Array], Any]:
    check_trained_for(agent.record(), game := agent.open(named, arguments))
    graph, rng = JudgingGraph(game, network_of(game, agent.settings, agent.record())), np.random.default_rng(0)
    positions = [game.start()]
    while len(positions) < CASES:
        following = positions[-1].play(rng.choice(positions[-1].legal_moves))
        positions.append(following if following.result is None else game.start())
    observations = np.array([game.definition.observe(position.state) for position in positions], np.float32)
    masks = np.array([np.isin(np.arange(game.moves), position.legal_moves) for position in positions])
    expected = graph(torch.from_numpy(observations), torch.from_numpy(masks))
    return graph, [observations, masks], [part.numpy() for part in expected], 1


def _converted(graph: Any, given: Sequence[Array]) -> bytes:
    tensors, batch = tuple(torch.from_numpy(array[:3].copy()) for array in given), torch.export.Dim("batch")
    shapes = torch.export.ShapesCollection()
    for tensor in tensors:
        shapes[tensor] = {0: batch}
    try:
        with execution.quietly(), redirect_stderr(io.StringIO()):
            program = torch.onnx.export(
                graph.eval(),
                tensors,
                input_names=graph.inputs,
                output_names=graph.outputs,
                dynamic_shapes=shapes.dynamic_shapes(graph, tensors),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise BellmarkError(f"PyTorch cannot export this network for any batch size: {cause:.300}") from error
    assert program is not None
    model = program.model_proto
    if any(not port.type.tensor_type.shape.dim[0].dim_param for port in model.graph.input):
        raise BellmarkError("This network fixes the batch size. In it, write x.shape[0] in place of len(x).")
    # The exporter notes where each operation came from, with the paths of the user's files.
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        part.ClearField("metadata_props")
    return model.SerializeToString()
