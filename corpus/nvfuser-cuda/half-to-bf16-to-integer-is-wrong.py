import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Half)
    T1 = fd.ops.cast(T0, dtype=DataType.BFloat16)
    T2 = fd.ops.cast(T1, dtype=DataType.Int)
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float16, device=device).as_strided((), ()),
]
outputs = call(*inputs)
got = outputs[0].item()
assert got == 1, f"outputs[0] is {got}"
