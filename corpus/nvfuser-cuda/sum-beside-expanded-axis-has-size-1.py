import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1, 2], contiguity=[None, False], dtype=DataType.Float)
    T1 = fd.ops.expand(T0, shape=[2, 2])
    T2 = fd.ops.sum(T1, dims=[1])
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device).as_strided((1, 2), (2, 1)),
]
outputs = call(*inputs)
assert outputs[0].dtype == torch.float32 and outputs[0].shape == (2,), (
    "output 0 is f32[1] instead of f32[2]"
)
