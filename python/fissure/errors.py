"""The three ways in which Fissure fails.

nvFuser raises RuntimeError for all of them, and programs written for it catch that. So each is a
RuntimeError as well as the type that Python code expects. An argument of the wrong type is a plain
TypeError.
"""


class Error(RuntimeError):
    """The base of Fissure's errors."""


class UserError(Error, ValueError):
    """An ill-formed fusion, or arguments that contradict it. Such a call has written nothing."""


class AxisError(UserError, IndexError):
    """An axis or a position that is out of range."""


class IndexOutOfRange(UserError, IndexError):
    """A lookup or a scatter has met an index out of range. The call has made its updates."""


class NotSupported(Error, NotImplementedError):
    """A meaningful request that Fissure does not implement."""


class InternalError(Error):
    """A failed internal check: a bug in Fissure."""
