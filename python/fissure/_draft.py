"""The state of a fusion under construction that its values read and change.

It knows values only by their node numbers. That lets `_values` build on it, `_graph` on both, and
`_ops` on all three.
"""

from typing import Any

from fissure import _C
from fissure._layout import Layout
from fissure._script import Script
from fissure.errors import UserError


class Draft:
    ops: Any  # The definition's `fd.ops`. A value's operators look their op up in it by name.

    def __init__(self, script: Script, strict: bool) -> None:
        self.script = script
        self.strict = strict
        self.is_open = True
        self.in_op = False  # An op is being built from others, which the script leaves out.
        self.draft = _C.Fusion()
        self.inputs: dict[int, int] = {}  # Positions, by node.
        self.layouts: dict[int, Layout] = {}
        self.axis_orders: dict[int, list[int] | None] = {}

    def require_open(self) -> None:
        if not self.is_open:
            raise UserError("the definition is complete: add to it inside its `with` block")
