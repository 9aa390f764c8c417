import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T2 = fd.ops.topk(T0, fd.define_scalar(1, dtype=DataType.Int), dim=0, largest=True, sorted=True)[
        1
    ]
    fd.add_output(T1, alias_input=T0)
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([7.0, 7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
got = outputs[0][0].item()
assert got == 1, f"outputs[0][0] is {got}"
