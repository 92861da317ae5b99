"""Build a network, and score rows with it."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ..._frame.sample import Array
from ..._optimize.matrix import slices
from ..._utils.process_state import one_fit_at_a_time

#: A rarely non-zero column has huge standardised values; the built-in network clips them here.
_CAP = 5.0
#: Rows that are scored at once.
_BLOCK_ROWS = 4096
#: Rounding error is measured on this many rows. The bound is this multiple of the measured value
#: plus one unit in the last place, to allow for another machine or device.
_PROBED_ROWS = 32
_ROUNDING_FACTOR = 8


def find_device(device: Any) -> torch.device:
    """Return the requested device after testing it. The default is CUDA, if available."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"Cannot use device={device!r} ({cause}). Try device='cpu'.") from None


@contextlib.contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seed the random generators of the CPU and of `device`, and restore them afterwards.

    `torch.manual_seed` would also reseed every other GPU.
    """
    with one_fit_at_a_time(), torch.random.fork_rng([]), contextlib.ExitStack() as restore:
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            backend = getattr(torch, device.type)
            which = () if device.type == "mps" else (device,)  # there is only one
            restore.callback(backend.set_rng_state, backend.get_rng_state(*which), *which)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), *which)
        yield


def multilayer(columns: int, hidden: Sequence[int]) -> Network:
    """Return a new multilayer perceptron with ReLU and batch normalisation."""
    layers: list[nn.Module] = [nn.Hardtanh(-_CAP, _CAP)]
    for before, after in itertools.pairwise([columns, *hidden]):
        layers += [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU()]
    return Network(nn.Sequential(*layers, nn.Linear(hidden[-1], 1)), (columns,))


def copied(module: nn.Module, shape: tuple[int, ...]) -> Network:
    """Return a copy of the user's module."""
    # A lazy layer's buffers cannot be deep-copied, so their copies are supplied in the memo.
    lazy: Iterator[Any] = filter(is_lazy, module.buffers())
    copies = {id(each): type(each)(device=each.device, dtype=each.dtype) for each in lazy}
    return Network(copy.deepcopy(module, copies), shape)


def rebuild(columns: int, hidden: Sequence[int], state: Mapping[str, Any]) -> Network | None:
    """Return the built-in network with saved weights, on the CPU; None if the shapes differ."""
    with one_fit_at_a_time(), torch.random.fork_rng([]):
        network = multilayer(columns, hidden)
    wanted = {name: (values.shape, values.dtype.kind) for name, values in network.state().items()}
    arrays = {name: np.asarray(values) for name, values in state.items()}
    if {name: (values.shape, values.dtype.kind) for name, values in arrays.items()} != wanted:
        return None
    tensors = {name: torch.tensor(values) for name, values in arrays.items()}
    network.module.load_state_dict(tensors, assign=True)
    return network


class Network:
    """A PyTorch module, and the shape of one row of its input."""

    def __init__(self, module: nn.Module, shape: tuple[int, ...]) -> None:
        self.module = module
        self.shape = shape

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.module.parameters())

    def state(self) -> dict[str, Array]:
        """Return the module's state as NumPy arrays."""
        return {name: values.cpu().numpy() for name, values in self.module.state_dict().items()}

    def tensor(self, values: Array) -> Tensor:
        """Copy an array to the module's device and type."""
        like = next(self.module.parameters())
        return torch.tensor(np.ascontiguousarray(values), dtype=like.dtype, device=like.device)

    def to_device(self, device: torch.device, x: Array) -> None:
        """Move the module to the device, and size any lazy layers from the rows `x`."""
        self.module.to(device)
        if any(map(is_lazy, [*self.module.parameters(), *self.module.buffers()])):
            self(x[:_PROBED_ROWS])

    def forward(self, x: Tensor) -> Tensor:
        """Return one score per row."""
        try:
            score = self.module(x.reshape(len(x), *self.shape))
        except RuntimeError as error:
            raise ValueError(
                f"The module failed on rows of shape {self.shape}: {error}. Match its first layer "
                "to the data (a formula's columns, less the intercept)."
            ) from error
        if score.numel() != len(x):
            raise ValueError(
                f"The module must return one score per row, but gave shape {tuple(score.shape)} "
                f"for {len(x)} rows. End it with a linear layer of one output."
            )
        return score.reshape(-1)

    @torch.no_grad()
    def move_towards(self, other: Network, share: float) -> None:
        """Move the parameters a `share` of the way to those of `other`, a copy of the network."""
        ours = self.module.state_dict(keep_vars=True).values()
        for own, theirs in zip(ours, other.module.state_dict().values(), strict=True):
            if not isinstance(own, Tensor):
                continue
            if own.requires_grad:
                own.lerp_(theirs, share)
            elif own.is_floating_point():  # it may be infinite, as a mask is, and have no average
                moved = own.lerp(theirs, share)
                own.copy_(moved.where(moved.isfinite(), theirs))
            else:  # a counter
                own.copy_(theirs)

    def rounding(self, x: Array) -> float:
        """Return a bound on the rounding error by which scores vary with the batch."""
        together = self(x)
        probed = np.arange(len(x))[:: max(len(x) // _PROBED_ROWS, 1)]
        alone = np.concatenate([self(x[[row]]) for row in probed])
        eps = torch.finfo(next(self.module.parameters()).dtype).eps
        found = np.abs(alone - together[probed]).max()
        return float(_ROUNDING_FACTOR * (found + eps * (1 + np.median(np.abs(together)))))

    @torch.no_grad()
    def __call__(self, x: Array) -> Array:
        """Score rows in evaluation mode."""
        self.module.eval()
        scores = (self.forward(self.tensor(x[block])) for block in slices(len(x), _BLOCK_ROWS))
        return np.concatenate([[], *(score.cpu().double().numpy() for score in scores)])
