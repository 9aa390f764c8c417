import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 3], contiguity=[False, False], dtype=DataType.Float)
    T1 = fd.ops.reshape(T0, new_shape=[3, 2])
    T2 = fd.ops.permute(T0, dims=[1, 0])
    T3 = fd.ops.add(T1, T2)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0, 8.0, 2.0], dtype=torch.float32, device=device).as_strided(
        (2, 3), (3, 1)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
