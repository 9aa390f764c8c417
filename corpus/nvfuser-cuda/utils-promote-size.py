import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    S0 = fd.define_scalar(None, dtype=DataType.Int)
    T1 = fd.define_tensor(shape=[2, 1], contiguity=[False, None], dtype=DataType.Float)
    T2 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Float)
    T3 = fd.ops.reshape(T2, new_shape=[1, S0])
    T4 = fd.ops.add(T1, T3)
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    1,
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device).as_strided((2, 1), (1, 1)),
    torch.tensor([7.0], dtype=torch.float32, device=device).as_strided((), ()),
]
outputs = call(*inputs)
torch.cuda.synchronize()
