import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2, 1], contiguity=[False, False, None], dtype=DataType.Float)
    T1 = fd.ops.index_select(
        fd.ops.slice(T0, start_indices=[0, 0, 0], end_indices=[2, 2, 1]),
        fd.ops.iota(
            fd.define_scalar(1, dtype=DataType.Int),
            fd.define_scalar(0, dtype=DataType.Int),
            fd.define_scalar(2, dtype=DataType.Int),
        ),
        dim=2,
    )
    T2 = fd.ops.index_select(
        T1,
        fd.ops.iota(
            T1.size(1),
            fd.ops.sub(T1.size(1), fd.define_scalar(1, dtype=DataType.Int)),
            fd.define_scalar(-1, dtype=DataType.Int),
        ),
        dim=1,
    )
    T3 = fd.ops.add(T2, T1)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32, device=device).as_strided(
        (2, 2, 1), (2, 1, 1)
    ),
]
outputs = call(*inputs)
got = outputs[0][0, 0, 0].item()
assert got == 3.0, f"outputs[0][0, 0, 0] is {got}"
got = outputs[0][0, 1, 0].item()
assert got == 3.0, f"outputs[0][0, 1, 0] is {got}"
got = outputs[0][1, 0, 0].item()
assert got == 12.0, f"outputs[0][1, 0, 0] is {got}"
got = outputs[0][1, 1, 0].item()
assert got == 12.0, f"outputs[0][1, 1, 0] is {got}"
