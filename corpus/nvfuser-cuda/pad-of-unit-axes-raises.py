import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1, 1, 2], contiguity=[None, None, False], dtype=DataType.Float)
    T1 = fd.ops.pad(T0, [1, 1], fd.define_scalar(1.0, dtype=DataType.Float))
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device).as_strided((1, 1, 2), (2, 2, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
