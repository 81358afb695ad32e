"""A function of fixed tensors as a CUDA graph, which launches all its kernels in one call."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from bellmark.core.errors import BellmarkError

WARM_UP_CALLS = 3


def capture(function: Callable[..., None], arguments: tuple[Any, ...]) -> Callable[[], object]:
    """`function` must change only its arguments, and neither read a tensor's value nor make one from Python's."""
    tensors = [leaf for leaf in pytree.tree_leaves(arguments) if leaf is not None]
    before = [tensor.clone() for tensor in tensors]
    with torch.cuda.device(tensors[0].device), _capturing():
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # cuBLAS and cuDNN set themselves up in their first calls, which cannot be captured.
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_CALLS):
                function(*arguments)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph, stream=side):
            function(*arguments)
    for tensor, values in zip(tensors, before, strict=True):
        tensor.copy_(values)

    def replay() -> object:
        graph.replay()
        return tensors  # A graph holds only their addresses, so this keeps them alive.

    return replay


@contextmanager
def _capturing() -> Iterator[None]:
    """Collecting an earlier run's graph in the middle of a capture would spoil it."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        raise BellmarkError(f"Making a CUDA graph failed: {cause:.200}. Try --execution eager, or the CPU.") from error
    finally:
        if was_collecting:
            gc.enable()
