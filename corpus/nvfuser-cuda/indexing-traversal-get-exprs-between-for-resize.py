import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(
        shape=[-1, 2], contiguity=[True, None], dtype=DataType.Float, stride_order=[1, 0]
    )
    T1 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Float)
    T2 = fd.ops.slice(T0, start_indices=[0, 0], end_indices=[9223372036854775807, 1])
    T3 = fd.ops.add(T2, T1)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device).as_strided((2, 2), (1, 0)),
    torch.tensor([7.0, 7.0, 7.0, 9.0], dtype=torch.float32, device=device).as_strided(
        (2, 2), (2, 1)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
