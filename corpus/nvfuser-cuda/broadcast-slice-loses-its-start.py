import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Float)
    T1 = fd.ops.slice(T0, start_indices=[0, 1], end_indices=[2, 2])
    T2 = fd.ops.add(T1, T0)
    T3 = fd.ops.sum(T2, dims=[0])
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32, device=device).as_strided(
        (2, 2), (2, 1)
    ),
]
outputs = call(*inputs)
got = outputs[0][0].item()
assert got == 15.0, f"outputs[0][0] is {got}"
