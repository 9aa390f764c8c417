import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Float)
    T1 = fd.ops.select(
        fd.ops.argsort(T0, dim=0, descending=True, stable=True),
        fd.define_scalar(0, dtype=DataType.Int),
        dim=0,
    )
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32, device=device).as_strided(
        (2, 2), (1, 2)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
