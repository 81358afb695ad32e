"""How PyTorch runs a learner's functions: on which device, with how many threads, eagerly or compiled.

A learner writes each function once, over tensors of fixed shape that it changes in place.
"""

import ctypes
import functools
import hashlib
import logging
import os
import platform
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch.utils import _pytree as pytree

from bellmark.core import machine
from bellmark.core.errors import BellmarkError
from bellmark.core.files import replacing
from bellmark.core.protocols import Notify
from bellmark.deep import cuda_graphs

Call = tuple[Callable[..., None], tuple[Any, ...]]
FIRST_CAPABILITY_WITH_BFLOAT16 = 8


class Shared:
    """A NumPy array and a tensor on the device. On the CPU they are the same memory, and nothing is copied."""

    def __init__(self, host: np.ndarray, device: torch.device) -> None:
        self.is_remote = is_remote(device)
        self.host, self.tensor = host, torch.from_numpy(host).to(device, copy=self.is_remote)

    def upload(self) -> None:
        if self.is_remote:  # CUDA has staged memory that is not pinned by the time this returns, so it is free again.
            self.tensor.copy_(torch.from_numpy(self.host), non_blocking=self.tensor.is_cuda)

    def put(self, values: Any) -> None:
        self.host[...] = values
        self.upload()

    def download(self) -> None:
        if self.is_remote:
            torch.from_numpy(self.host).copy_(self.tensor)


def is_remote(device: torch.device) -> bool:
    return device.type != "cpu"


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise BellmarkError(
            f"The device {name!r} is not available ({str(error).splitlines()[0]:.100}). Use cpu."
        ) from error
    return device


def has_native_bfloat16(name: str) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    device = find_device(name)
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= FIRST_CAPABILITY_WITH_BFLOAT16
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:  # Setting it empties the cache of convolution kernels.
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """A saturated softmax gives denormal gradients, which are many times slower.

    The flag changes all arithmetic in this thread, and in no other. It is kept away from the user's environment.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def quietly() -> Iterator[None]:
    """PyTorch's compilers warn of their own workings, which no user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def keep_freed_memory() -> None:
    """Lets the process keep up to 256 MB that it has freed.

    By default glibc hands an update's large temporaries back to the system, and every update then faults them in
    again, which doubles the time for a network of a million weights.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # The numbers of these options in malloc.h.
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)


def can_compile() -> bool:
    return os.name == "posix" and shutil.which(os.environ.get("CXX", "g++")) is not None


def bind(
    calls: list[Call], mode: str, key: str, device: torch.device, notify: Notify
) -> tuple[str, list[Callable[[], object]]]:
    """Each call as a function of no arguments, and the mode in which they will run. "auto" never waits for a build."""
    if mode != "eager" and has_graphs(device):
        return "compiled", [cuda_graphs.capture(*call) for call in calls]
    if mode != "eager" and not is_remote(device):
        builds = [Build(function, arguments, key) for function, arguments in calls]
        ready = all(build.exists for build in builds)
        if ready or mode == "compiled":
            if not ready:
                notify("Compiling this network's update. It takes up to a minute, once; later runs reuse it.")
            try:
                return "compiled", [build.load() for build in builds]
            except Exception as error:  # Compilers fail in many ways, and none of them should cost the run.
                notify(f"Compiling failed, so the update runs eagerly: {str(error).strip().splitlines()[0]:.200}")
    return "eager", [functools.partial(function, *arguments) for function, arguments in calls]


class Build:
    """`function(*arguments)` as native code, built once for each `key` and kept in the user's cache.

    `key` must hold all that the function's arithmetic depends on besides its arguments and this package's source.
    """

    def __init__(self, function: Callable[..., None], arguments: tuple[Any, ...], key: str) -> None:
        self._function = function
        self._leaves, self._structure = pytree.tree_flatten(arguments)
        self._tensors = [leaf for leaf in self._leaves if leaf is not None]
        shapes = [None if leaf is None else (tuple(leaf.shape), leaf.dtype) for leaf in self._leaves]
        cpu = sorted(torch.cpu.get_capabilities().items()) if hasattr(torch.cpu, "get_capabilities") else None
        context = (
            function.__qualname__,
            key,
            shapes,
            torch.__version__,
            torch.get_num_threads(),
            cpu,
            _source_digest(),
        )
        self._path = machine.cache_folder() / f"{hashlib.sha256(repr(context).encode()).hexdigest()[:32]}.pt2"

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def load(self) -> Callable[[], object]:
        if not self.exists:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock")):
                if not self.exists:
                    self._compile()
        # The public aoti_load_package wraps this loader, but first spends 3 s importing the compiler.
        loader = torch._C._aoti.AOTIModelPackageLoader(str(self._path), "model", True, 1, -1)
        return functools.partial(loader.run, self._tensors)

    def _compile(self) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch.fx.experimental.proxy_tensor import make_fx

        def over_tensors(*tensors: torch.Tensor) -> torch.Tensor:
            supply = iter(tensors)
            leaves = [None if leaf is None else next(supply) for leaf in self._leaves]
            self._function(*pytree.tree_unflatten(leaves, self._structure))
            return tensors[0].new_zeros(1)  # A graph must have an output.

        with quietly(), torch.random.fork_rng([]), replacing(self._path) as partial:
            copies = tuple(tensor.clone() for tensor in self._tensors)
            # torch.export cannot follow autograd, so the gradient is first traced into plain operations.
            graph = make_fx(over_tensors, tracing_mode="fake", _allow_non_fake_inputs=True)(*copies)
            aoti_compile_and_package(torch.export.export(graph, copies), package_path=str(partial))


@functools.cache
def _source_digest() -> str:
    """Of the files here that hold arithmetic, which are those that name a Tensor."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(source for source in sources if b"import Tensor" in source)).hexdigest()
