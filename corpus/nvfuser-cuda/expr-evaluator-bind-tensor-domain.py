import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[None], dtype=DataType.Int)
    T1 = fd.ops.select(
        fd.ops.argsort(T0, dim=0, descending=False, stable=True),
        fd.define_scalar(0, dtype=DataType.Int),
        dim=0,
    )
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1], dtype=torch.int64, device=device).as_strided((2,), (0,)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
