import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[None], dtype=DataType.Half)
    S1 = fd.define_scalar(None, dtype=DataType.Int)
    T2 = fd.ops.reshape(T0, new_shape=[S1])
    T3 = fd.ops.cast(T2, dtype=DataType.Float)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float16, device=device).as_strided((2,), (0,)),
    2,
]
outputs = call(*inputs)
assert outputs[0].dtype == torch.float32 and outputs[0].shape == (2,), (
    "output 0 is f32[1] instead of f32[2]"
)
