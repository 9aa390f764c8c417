import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[4], contiguity=[False], dtype=DataType.Float)
    T1 = fd.ops.cast(T0, dtype=DataType.Half)
    T2 = fd.ops.pad(T1, [4, 0], fd.define_scalar(1.0, dtype=DataType.Half))
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
got = outputs[0][4].item()
assert got == 1.0, f"outputs[0][4] is {got}"
got = outputs[0][5].item()
assert got == 2.0, f"outputs[0][5] is {got}"
got = outputs[0][6].item()
assert got == 4.0, f"outputs[0][6] is {got}"
got = outputs[0][7].item()
assert got == 8.0, f"outputs[0][7] is {got}"
