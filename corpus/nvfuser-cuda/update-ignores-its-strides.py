import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    fd.add_output(T0, alias_input=T0)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


storage0 = torch.tensor([1.0, 2.0, 4.0], dtype=torch.float32, device=device)
inputs = [
    storage0.as_strided((2,), (2,)),
]
before = storage0[1:2].view(torch.uint8).tolist()
outputs = call(*inputs)
assert storage0[1:2].view(torch.uint8).tolist() == before, "storage0[1] was written"
