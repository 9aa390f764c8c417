import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[2], contiguity=[None], dtype=DataType.Float)
    fd.add_output(T1, alias_input=T0)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([7.0], dtype=torch.float32, device=device).as_strided((2,), (0,)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
