# Fails with: CompilationError
import torch


def f(mask):
    return mask.cummin(0).values


torch.compile(f, dynamic=True, fullgraph=True)(torch.ones(2, dtype=torch.bool, device="cuda"))
