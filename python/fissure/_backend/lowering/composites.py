"""Lowering an op by its rule, or else through torch's decomposition of it into ops with rules.

Decomposing here, rather than while AOTAutograd traces, has three merits. The op's result keeps
eager's strides. An op whose parts can't all be fused stays one ATen call. And a decomposition is
traced once for all the layers that have the same shapes.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode

from fissure._backend.builder import Builder, Tensor, Unfusible, Value, check_tensor, compute_dtype
from fissure._backend.lowering.rules import RULES, Result

Lowered: TypeAlias = Tensor | list[Tensor | None]

# Beside the pointwise ops. Other decompositions, such as a matmul's, would be slower than ATen.
_MEMORY_BOUND = frozenset(
    """
    _fused_rms_norm
    _fused_rms_norm_backward _log_softmax _log_softmax_backward_data _native_batch_norm_legit
    _native_batch_norm_legit_functional _prelu_kernel
    _prelu_kernel_backward _safe_softmax _softmax _softmax_backward_data _weight_norm_interface
    aminmax binary_cross_entropy
    binary_cross_entropy_with_logits channel_shuffle count_nonzero diag_embed dist dot
    elu_backward gelu gelu_backward glu glu_backward hardshrink hardsigmoid hardsigmoid_backward
    hardswish hardswish_backward hardtanh heaviside huber_loss huber_loss_backward
    leaky_relu leaky_relu_backward linalg_cross linalg_vector_norm log_sigmoid_backward
    log_sigmoid_forward logsumexp mish mish_backward mse_loss mse_loss_backward nansum
    native_batch_norm_backward native_group_norm_backward native_layer_norm
    native_layer_norm_backward norm pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d
    reflection_pad3d replication_pad1d replication_pad2d replication_pad3d roll rot90
    select_backward silu_backward slice_backward smooth_l1_loss
    soft_margin_loss softplus softplus_backward softshrink stack std
    std_mean tril triu upsample_bilinear2d upsample_linear1d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d
    """.split()  # noqa: SIM905
)


@dataclass
class _Trace:
    inputs: list[torch.Tensor]
    calls: list[tuple[Any, Any, Any, Any]]  # Op, args, kwargs and result.
    result: Any


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, Any, Any]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op not in RULES and op.namespace == "aten" and op._can_decompose():
            with self:
                return op.decompose(*args, **(kwargs or {}))
        if torch.Tag.data_dependent_output in op.tags:
            raise Unfusible("torch's decomposition of it reads a tensor on the host")
        result = op(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) or (
            isinstance(result, Sequence) and any(isinstance(x, torch.Tensor) for x in result)
        ):
            self.calls.append((op, args, kwargs or {}, result))
        return result


def _signature(x: Any) -> Hashable:
    if isinstance(x, Tensor):
        return x.dtype, x.meta.device, _signature(x.shape), _signature(x.meta.stride())
    if isinstance(x, Mapping):
        return _signature(list(x.items()))
    if isinstance(x, list | tuple):
        return tuple(map(_signature, x))
    return repr(x)


def _is_composite(op: Any) -> bool:
    wanted = torch.Tag.pointwise in op.tags or op.overloadpacket.__name__ in _MEMORY_BOUND
    return wanted and op in decomposition_table


def _with_wide_statistics(op: Any, args: Sequence[Any]) -> list[Any]:
    """Torch's decomposition of a batch norm rounds a running statistic twice, and eager once."""
    return [
        x.to(compute_dtype(x.dtype)) if given.name.startswith("running_") and x is not None else x
        for given, x in zip(op._schema.arguments, args, strict=False)
    ]


def _typed(value: Value, meta: torch.Tensor) -> Tensor:
    """An op on numbers alone, as `torch.mul(2.0, 3)`, still gives a tensor."""
    value = value.to(meta.dtype)
    return Tensor(value.expand(meta.shape) if value.rank is None else value, meta)


class Lowerer:
    """Lowers the ops of one graph."""

    def __init__(self, fake_mode: FakeTensorMode) -> None:
        self._fake_mode = fake_mode
        self._traces: dict[Hashable, _Trace] = {}

    def lower(self, builder: Builder, op: Any, args: Any, kwargs: Any, meta: Any) -> Lowered:
        """Raises Unfusible if it can't."""
        if op._schema.is_mutable:
            raise Unfusible(f"{op} writes to its operand")
        if op not in RULES and not _is_composite(op):
            raise Unfusible(f"Fissure has no lowering for {op.overloadpacket}")
        metas = meta if isinstance(meta, Sequence) else [meta]
        for x in metas:
            if x is not None:
                check_tensor(x)
        if op in RULES:
            result: Any = RULES[op](Result(builder, metas), *args, **kwargs)
        else:
            result = self._decompose(builder, op, args, kwargs)
        if isinstance(meta, torch.Tensor):
            return _typed(result, meta)
        pairs = list(zip(result, metas, strict=True))
        if any(y is not None and x is not None and y.rank != x.ndim for y, x in pairs):
            raise Unfusible("torch's decomposition of it gives other shapes")
        return [None if y is None or x is None else _typed(y, x) for y, x in pairs]

    def _decompose(self, builder: Builder, op: Any, args: Any, kwargs: Any) -> Any:
        key = op, _signature((args, kwargs))
        if key not in self._traces:
            self._traces[key] = self._trace(op, args, kwargs)
        trace = self._traces[key]

        operands: list[Any] = []
        map_aggregate((args, kwargs), operands.append)
        tensors = (x for x in operands if isinstance(x, Tensor))
        values: dict[int, Any] = dict(zip(map(id, trace.inputs), tensors, strict=True))

        def value_of(x: Any) -> Any:
            if isinstance(x, torch.Tensor) and id(x) not in values:
                raise Unfusible("torch's decomposition of it holds a constant tensor")
            return values[id(x)] if isinstance(x, torch.Tensor) else x

        for part, part_args, part_kwargs, meta in trace.calls:
            part_args, part_kwargs = map_aggregate((part_args, part_kwargs), value_of)
            result = self.lower(builder, part, part_args, part_kwargs, meta)
            if isinstance(result, list):
                values.update(zip(map(id, meta), result, strict=True))
            else:
                values[id(meta)] = result
        return map_aggregate(trace.result, value_of)

    def _trace(self, op: Any, args: Any, kwargs: Any) -> _Trace:
        inputs = []

        def stand_in(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            check_tensor(x.meta)
            inputs.append(x.meta.new_empty_strided(x.shape, x.meta.stride()))
            return inputs[-1]

        with self._fake_mode, enable_python_dispatcher(), torch.no_grad():
            args, kwargs = map_aggregate((args, kwargs), stand_in)
            try:
                with _Recorder() as recorder:
                    result = decomposition_table[op](*_with_wide_statistics(op, args), **kwargs)
            except (RuntimeError, AssertionError) as error:
                cause = str(error).partition("\n")[0]
                raise Unfusible(f"torch can't decompose it: {cause}") from None
        if result is NotImplemented:
            raise Unfusible("torch can't decompose it")
        return _Trace(inputs, recorder.calls, result)
