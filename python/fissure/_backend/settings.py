"""The `mode` and `options` of torch.compile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fissure._arguments import wrong_type
from fissure._backend.report import GraphReport
from fissure._options import Options
from fissure.errors import UserError


@dataclass(frozen=True)
class Settings:
    cuda_graphs: bool = False
    explain: Callable[[GraphReport], object] | None = None
    compiler: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        if not isinstance(self.cuda_graphs, bool):
            raise wrong_type("cuda_graphs", "a bool", self.cuda_graphs)
        if self.explain is not None and not callable(self.explain):
            raise wrong_type("explain", "a function, such as print", self.explain)
        if not isinstance(self.compiler, Options):
            raise wrong_type("compiler", "a fissure.Options", self.compiler)


def settings_from(mode: str | None, options: Mapping[str, Any]) -> Settings:
    if mode not in (None, "default", "reduce-overhead"):
        raise UserError(f"mode must be 'default' or 'reduce-overhead', not {mode!r}")
    names = [option.name for option in fields(Settings)]
    for name in options:
        if name not in names:
            raise UserError(f"there is no option {name!r}; there are {', '.join(names)}")
    return Settings(**{"cuda_graphs": mode == "reduce-overhead", **options})
