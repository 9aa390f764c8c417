import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[4, 2], contiguity=[False, False], dtype=DataType.Half)
    T1 = fd.ops.permute(T0, dims=[1, 0])
    T2 = fd.ops.reshape(T1, new_shape=[8])
    T3 = fd.ops.cast(T2, dtype=DataType.Float)
    T4 = fd.ops.select(
        fd.ops.argsort(T3, dim=0, descending=True, stable=True),
        fd.define_scalar(0, dtype=DataType.Int),
        dim=0,
    )
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor(
        [20.0, 23.0, -39.0, 23.0, 17.0, 22.0, -39.0, -30.0], dtype=torch.float16, device=device
    ).as_strided((4, 2), (2, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
