"""From an agent file's tensors to a network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.user_code import UserCode


def load_network[Network: nn.Module](
    record: AgentRecord, own: UserCode | None, make: Callable[[Any], Network]
) -> Network:
    """`make` gets the user's own class or function, if there is one."""
    name = record.description["network"]
    if name is not None and own is None:
        raise BellmarkError(
            f"This agent uses your own network, {name}, and an agent file holds no code. "
            "Name it again with --network file.py:Name (network= in Python)."
        )
    if name is None and own is not None:
        raise BellmarkError(f"This agent uses bellmark's own network, so {own.name} does not apply.")
    # Ours is laid out without memory, so that a damaged file cannot ask for more than it holds.
    with torch.random.fork_rng([]), torch.device("cpu" if own else "meta"):
        network = make(own.value if own else None)
    load_tensors(network, record.tensors, assign=own is None)
    return network.requires_grad_(False)


def load_tensors(network: nn.Module, tensors: dict[str, np.ndarray], assign: bool = False) -> None:
    """A user's network may hold infinities of its own, as in a mask."""
    expected = {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in network.state_dict().items()}
    loaded = {name: torch.tensor(array) for name, array in tensors.items() if not name.startswith("policy.")}
    for name in sorted(expected.keys() | loaded.keys()):
        found = (tuple(loaded[name].shape), loaded[name].dtype) if name in loaded else None
        if found != expected.get(name):
            raise BellmarkError(
                f"The saved weights do not fit this network: {name} is {found or 'absent'} in the file and "
                f"{expected.get(name, 'absent')} in the network. Use the network and settings that trained them."
            )
        if ".module." not in name and not np.isfinite(tensors[name]).all():
            raise BellmarkError(f"The saved weights are damaged: {name} is not finite.")
    network.load_state_dict(loaded, assign=assign)
