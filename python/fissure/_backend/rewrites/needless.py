"""Uses of a tensor that would only keep it in memory."""

from torch.fx import Graph

from fissure._backend.nodes import aten

_RUNNING_MEAN, _RUNNING_VARIANCE, _TRAINING = 3, 4, 7


def drop_needless_uses(graph: Graph) -> None:
    # Tracing has made this check, and the guards repeat it.
    for node in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    for node in graph.find_nodes(
        op="call_function", target=aten.native_batch_norm_backward.default
    ):
        if node.args[_TRAINING]:
            node.update_arg(_RUNNING_MEAN, None)
            node.update_arg(_RUNNING_VARIANCE, None)
