"""Changes to a graph before regions are chosen, and for training before it is partitioned."""

from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule

from fissure._backend.rewrites.foreach import unroll_foreach
from fissure._backend.rewrites.matmuls import pad_matmuls
from fissure._backend.rewrites.needless import drop_needless_uses
from fissure._backend.rewrites.sizes import pair_up_sizes


def rewrite(module: GraphModule, fake_mode: FakeTensorMode) -> None:
    pair_up_sizes(module.graph)
    drop_needless_uses(module.graph)
    unroll_foreach(module.graph)
    pad_matmuls(module.graph, fake_mode)
