import copy
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Fissure runs fusions of CPU tensors")
        yield


def _tensors(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _strides(x):
    return [
        stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1 and x.numel()
    ]


def _sharing(tensors):
    """For each tensor, the first that has its storage."""
    addresses = [x.untyped_storage().data_ptr() for x in tensors if x.numel()]
    return [addresses.index(address) for address in addresses]


def _observe(function, inputs):
    """The results, the inputs afterwards, and the gradients of both the inputs and parameters."""
    results = function(*inputs)
    state = (
        list(function.state_dict(keep_vars=True).values())
        if hasattr(function, "state_dict")
        else []
    )
    leaves = [x for x in [*_tensors(inputs), *state] if x.requires_grad]
    roots = [y for y in _tensors(results) if y.requires_grad]
    gradients = []
    if roots:
        seeds = [torch.linspace(-1, 2, y.numel()).view(y.shape).to(y) for y in roots]
        gradients = torch.autograd.grad(roots, leaves, seeds, allow_unused=True)
    return [*tree_leaves(results), *_tensors(inputs), *state], gradients


class Twins:
    """A function or a module, run both compiled and in eager."""

    def __init__(self, function, device, **keywords):
        self.device = device
        self.reports = []
        self.eager = function
        if isinstance(function, torch.nn.Module):
            self.eager = copy.deepcopy(function.to(device))
        options = {"explain": self.reports.append, **keywords.pop("options", {})}
        self.compiled = torch.compile(
            function, backend="fissure", fullgraph=True, options=options, **keywords
        )

    def check(self, *inputs, **tolerance):
        """Compares values, dtypes, strides, aliases, updates and gradients."""
        (wanted, wanted_gradients), (got, gradients) = (
            _observe(function, self._on_device(inputs)) for function in (self.eager, self.compiled)
        )
        torch.testing.assert_close(got, wanted, equal_nan=True, **tolerance)
        torch.testing.assert_close(gradients, wanted_gradients, equal_nan=True, **tolerance)
        got, wanted = _tensors(got), _tensors(wanted)
        assert list(map(_strides, got)) == list(map(_strides, wanted))
        assert [x.requires_grad for x in got] == [x.requires_grad for x in wanted]
        assert _sharing(got) == _sharing(wanted)
        return self

    def _on_device(self, inputs):
        """Copies that keep strides, offsets and shared storages."""
        storages = {}

        def moved(x):
            if not isinstance(x, torch.Tensor):
                return x
            key = x.untyped_storage().data_ptr()
            if key not in storages:
                length = x.untyped_storage().nbytes() // x.element_size()
                storages[key] = x.detach().as_strided([length], [1], 0).to(self.device, copy=True)
            view = storages[key].as_strided(x.shape, x.stride(), x.storage_offset())
            return view.detach().requires_grad_(x.requires_grad)

        return [moved(x) for x in inputs]

    @property
    def unfused(self):
        return {op.op.removeprefix("aten.") for report in self.reports for op in report.unfused}

    @property
    def fusion_calls(self):
        """For each graph."""
        return [sum(fusion.calls for fusion in report.fusions) for report in self.reports]


@pytest.fixture
def twins(device):
    return lambda function, **keywords: Twins(function, device, **keywords)
