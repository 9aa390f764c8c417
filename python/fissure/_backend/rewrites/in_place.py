"""Writing part of an input in place again, as a decoder does with its cache of keys and values.

AOTAutograd spells `cache[i] = x` as a changed copy of the whole cache, which is then copied back.
"""

from collections.abc import Iterator
from typing import Any

from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.nodes import aten, is_view, operand, traced
from fissure._backend.rewrites.tracing import add_call

_IN_PLACE: dict[Any, Any] = {
    aten.index_add.default: aten.index_add_.default,
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_put.default: aten.index_put_.default,
    aten.scatter.src: aten.scatter_.src,
    aten.scatter_add.default: aten.scatter_add_.default,
}
_VIEWS: dict[Any, Any] = {
    aten.select_scatter.default: aten.select.int,
    aten.slice_scatter.default: aten.slice.Tensor,
}


def _with_views(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (alias := pending.pop())
        pending += [user for user in alias.users if is_view(user)]


def write_in_place(graph: Graph, fake_mode: FakeTensorMode) -> None:
    order = {node: position for position, node in enumerate(graph.nodes)}
    for update in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, changed = update.all_input_nodes[0], update.all_input_nodes[-1]
        if (
            changed.target not in (*_IN_PLACE, *_VIEWS)
            or operand(changed) is not target
            or traced(changed).stride() != traced(target).stride()
        ):
            continue
        rest: list[Any] = list(changed.args[1:])
        if changed.target in _VIEWS and rest[0].target is aten.copy.default:
            rest[0] = rest[0].args[1]
        old = set(_with_views(target))
        old_readers = {user for x in old for user in x.users} - {update}
        new_readers = {user for x in _with_views(changed) for user in x.users}
        others = [x for part in rest for x in (part if isinstance(part, list) else [part])]
        if (
            any(order.get(reader, 0) > order[changed] for reader in old_readers)
            or any(reader.op == "output" for reader in new_readers)
            or any(isinstance(x, Node) and x in old for x in others)
        ):
            continue
        if changed.target in _VIEWS:
            view = add_call(changed, fake_mode, _VIEWS[changed.target], target, *rest[1:])
            add_call(changed, fake_mode, aten.copy_.default, view, rest[0])
        else:
            op = _IN_PLACE[changed.target]
            add_call(changed, fake_mode, op, target, *rest, **changed.kwargs)
        for node in (update, changed):
            node.replace_all_uses_with(target)
            graph.erase_node(node)
