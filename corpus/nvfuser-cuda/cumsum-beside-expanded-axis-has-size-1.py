import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1, 1], contiguity=[None, None], dtype=DataType.BFloat16)
    S1 = fd.define_scalar(None, dtype=DataType.Int)
    T2 = fd.ops.expand(T0, shape=[1, S1])
    T3 = fd.ops.broadcast(T2, is_broadcast_dim=[False, False, True])
    T4 = fd.ops.cast(T3, dtype=DataType.Double)
    T5 = fd.ops.cumsum(fd.ops.reshape(T4, T4.shape()), dim=2)
    fd.add_output(T5)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([41.0], dtype=torch.bfloat16, device=device).as_strided((1, 1), (1, 1)),
    2,
]
outputs = call(*inputs)
assert outputs[0].dtype == torch.float64 and outputs[0].shape == (1, 2, 1), (
    "output 0 is f64[1, 1, 1] instead of f64[1, 2, 1]"
)
