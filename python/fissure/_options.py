"""How a fusion is compiled."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from fissure import _C
from fissure._arguments import as_int, wrong_type


@dataclass(frozen=True, kw_only=True)
class DeviceDescription:
    """The GPU that schedules are made for; the defaults are an H100's.

    Under a tiny description, small tensors reach the tiled, split, persistent and 64-bit paths.
    """

    multiprocessors: int = 132
    threads_per_multiprocessor: int = 2048
    block_threads: int = 1024
    shared_bytes: int = 48 * 1024
    row_registers: int = 64
    grid_blocks: int = 2**31 - 1
    index_limit: int = 2**31 - 1
    opt_in_shared_bytes: int = 227 * 1024
    cluster_blocks: int = 16
    cache_bytes: int = 50 * 2**20


def as_names(names: str | Iterable[str], what: str) -> tuple[str, ...]:
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if not isinstance(name, str):
            raise wrong_type(f"each of {what}", "a str", name)
    return tuple(sorted(set(names)))


@dataclass(frozen=True, kw_only=True)
class Options:
    """Compile options. Each list of names may also be one name.

    Attributes:
        disabled: Passes and schedulers to switch off.
        forced: Schedulers to use wherever they are correct, at any cost.
        device: By default, the description of the device that runs the call.
        verify: Check each stage's product.
        plant: Faults to put into the compiler on purpose, from `fissure faults`.
    """

    disabled: str | Iterable[str] = ()
    forced: str | Iterable[str] = ()
    device: DeviceDescription | None = None
    verify: bool = False
    plant: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        for field in ("disabled", "forced", "plant"):
            object.__setattr__(self, field, as_names(getattr(self, field), field))
        if not isinstance(self.device, DeviceDescription | None):
            raise wrong_type("device", "a DeviceDescription", self.device)

    def _lower(self) -> _C.Options:
        device = (
            [as_int(n, "a device limit") for n in astuple(self.device)] if self.device else None
        )
        return _C.Options(
            set(self.disabled), set(self.forced), device, bool(self.verify), list(self.plant)
        )
