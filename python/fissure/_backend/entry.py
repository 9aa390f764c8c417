"""The back end as Dynamo calls it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor.cudagraph_trees import reset_cudagraph_trees
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule

from fissure._backend.codegen import generate
from fissure._backend.compiled_fusion import Boxed, checking_indices
from fissure._backend.cuda_graphs import CudaGraphs
from fissure._backend.decompositions import DECOMPOSITIONS
from fissure._backend.lowering import Lowerer
from fissure._backend.nodes import tensors_of
from fissure._backend.report import GraphReport
from fissure._backend.rewrites import rewrite
from fissure._backend.rewrites.common_subexpressions import merge_common_subexpressions
from fissure._backend.rewrites.in_place import write_in_place
from fissure._backend.rewrites.returned_views import detach_returned_views
from fissure._backend.rewrites.saved_inputs import save_old_values
from fissure._backend.rewrites.twins import separate_twins
from fissure._backend.settings import Settings, settings_from


class _Backend:
    def __call__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        compile_graph = functools.partial(
            _compile, settings_from(mode, options or {}), CudaGraphs()
        )
        return aot_autograd(
            inference_compiler=functools.partial(compile_graph, "inference"),
            fw_compiler=functools.partial(compile_graph, "forward"),
            bw_compiler=functools.partial(compile_graph, "backward"),
            partition_fn=_partition,
            decompositions=DECOMPOSITIONS,
            keep_inference_input_mutations=True,
        )(module, inputs)

    def reset(self) -> None:
        """For `torch.compiler.reset`."""
        reset_cudagraph_trees()


backend = _Backend()


def _fake_mode_of(module: GraphModule) -> FakeTensorMode:
    tensors = (x for node in module.graph.nodes for x in tensors_of(node))
    return getattr(next(tensors, None), "fake_mode", None) or FakeTensorMode()


def _partition(joint: GraphModule, inputs: Any, **keywords: Any) -> tuple[GraphModule, GraphModule]:
    fake_mode = _fake_mode_of(joint)
    rewrite(joint, fake_mode)
    joint.graph.eliminate_dead_code()
    merge_common_subexpressions(joint)
    with config.patch(cse=False):
        forward, backward = min_cut_rematerialization_partition(joint, inputs, **keywords)
    save_old_values(forward.graph, keywords["num_fwd_outputs"], fake_mode)
    detach_returned_views(forward.graph, keywords["num_fwd_outputs"], fake_mode)
    return forward, backward


def _compile(
    settings: Settings,
    cuda_graphs: CudaGraphs,
    kind: str,
    module: GraphModule,
    _inputs: Sequence[Any],
) -> Boxed:
    fake_mode = _fake_mode_of(module)
    if kind == "inference":  # The other two come from the partitioner.
        merge_common_subexpressions(module)
        rewrite(module, fake_mode)
        write_in_place(module.graph, fake_mode)
        detach_returned_views(module.graph, None, fake_mode)
    separate_twins(module.graph, fake_mode)
    module.graph.eliminate_dead_code()

    report = GraphReport(kind)
    run, fusions = generate(module, Lowerer(fake_mode), settings.compiler._lower(), report)
    if settings.cuda_graphs:
        run = cuda_graphs.capture(run, module, report)
    if settings.explain:
        settings.explain(report)
    boxed = checking_indices(run, fusions)
    boxed._boxed_call = True  # type: ignore[attr-defined]
    return boxed
