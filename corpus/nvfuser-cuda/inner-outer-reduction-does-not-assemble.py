import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def data(kind, n, dtype, low, high, seed, special=(), device=device):
    """n numbers from low to high, hashed from their positions."""
    h = torch.arange(n, device=device) + seed * 0x9E3779B9 % 2**32
    for _ in range(2):
        h = (h ^ h >> 16) * 0x45D9F3B % 2**32
    h ^= h >> 16
    u = h.double() / 2**32
    x = (low + ((u * (high - low + 1)).floor() if kind == "integers" else u * (high - low))).to(
        dtype
    )
    if special:
        x = torch.where(h % 8 == 0, x.new_tensor(special)[h // 8 % len(special)], x)
    x.recipe = (kind, low, high, seed)  # For `fissure import`.
    return x


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(
        shape=[-1, 2, 2, -1, 2], contiguity=[False, False, False, False, False], dtype=DataType.Half
    )
    T1 = fd.ops.cast(T0, dtype=DataType.Float)
    T2 = fd.ops.var(T1, dims=[4], correction=4)
    T3 = fd.ops.sum(T1, dims=[0, 1, 2, 3])
    fd.add_output(T3)
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    data("integers", 32, torch.float16, -63.0, 63.0, seed=180).as_strided(
        (2, 2, 2, 2, 2), (16, 8, 4, 2, 1)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
