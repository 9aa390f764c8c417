import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Float)
    fd.add_output(T0, alias_input=T1)
    fd.add_output(T1, alias_input=T0)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float32, device=device).as_strided((), ()),
    torch.tensor([7.0], dtype=torch.float32, device=device).as_strided((), ()),
]
outputs = call(*inputs)
got = inputs[0].item()
assert got == 7.0, f"inputs[0] is {got}"
