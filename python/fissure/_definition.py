"""FusionDefinition: nvFuser's interface, in all its dialects at once."""

import datetime
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, overload

import torch

from fissure import _inputs, _ops, _validation
from fissure._arguments import as_dtype, as_int, wrong_type
from fissure._cache import Device, FusionExecutorCache, Inputs
from fissure._dtypes import DataType
from fissure._graph import Fusion, Settings
from fissure._layout import axis_order_of
from fissure._options import Options, as_names
from fissure._script import Script, spell, spell_inputs
from fissure._values import Extent, Scalar, Tensor, Vector
from fissure.errors import NotSupported, UserError
from fissure.pytorch_utils import python_scalar_to_nvfuser_dtype, torch_dtype_to_nvfuser_dtype

_Self = TypeVar("_Self", bound="FusionDefinition")

# Held while a subclass's `definition` runs, so that no other thread sees half of it.
_DEFINING = threading.RLock()


@dataclass(frozen=True)
class Explanation:
    """What the compiler makes of a fusion for one call's arguments."""

    text: str  # Segments, schedules, the reasons for both, and guards.
    kernels: list[str]  # CUDA source, in the order of launch.

    def __str__(self) -> str:
        return "\n".join([self.text, *self.kernels])


def as_date(as_of: datetime.date | str | None) -> datetime.date | None:
    if isinstance(as_of, datetime.datetime):
        return as_of.date()
    if isinstance(as_of, datetime.date | None):
        return as_of
    return datetime.date.fromisoformat(as_of)


class FusionDefinition:
    """A fusion, defined in a `with` block or by a subclass's `definition`.

    CUDA tensors run on their GPU, and CPU tensors on the simulator.

    Args:
        id: Ignored, as nvFuser's ids mean nothing here.
        max_length: The most statements that the definition may have.
        options: How to compile it.
        strict: Refuse what nvFuser refuses and leave out unused ops. Without it, every op is
            compiled as written, any size of 1 broadcasts, and slices take any bounds and steps.
        as_of: The day, as "2023-05-01", on whose nvFuser the definition was written, for the few
            calls that have changed their meaning since.
    """

    Operators: ClassVar = _ops.Operators
    fec: FusionExecutorCache  # Set by the first call, or by the caller from an LRUCache.

    _module: ClassVar = "fissure"
    _default_as_of: ClassVar[datetime.date | None] = None

    def __init__(
        self,
        id: int | None = None,
        max_length: int | None = None,
        *,
        options: Options | None = None,
        strict: bool = True,
        as_of: datetime.date | str | None = None,
    ) -> None:
        if not isinstance(options, Options | None):
            raise wrong_type("options", "a fissure.Options", options)
        self._settings = Settings(
            options or Options(),
            bool(strict),
            as_date(as_of) or self._default_as_of,
            is_legacy=self._module == "nvfuser",
        )
        self._max_length = None if max_length is None else as_int(max_length, "max_length")
        self._fusion: Fusion | None = None
        self._saved_inputs: str | None = None

    # Defining.

    def __enter__(self: _Self) -> _Self:
        script = Script("T", "S") if self._settings.is_legacy else Script("tv", "c")
        self._fusion = Fusion(self._settings, script)
        self._fusion.ops = _ops.Operators(self._fusion)
        vars(self).pop("fec", None)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        fusion = self.fusion
        fusion.is_open = False
        if kind is not None:
            self._fusion = None  # Half a definition must not run.
        elif self._max_length is not None and len(fusion.script.lines) > self._max_length:
            self._fusion = None
            raise UserError(f"the definition is longer than its max_length of {self._max_length}")

    def definition(self) -> None:
        """A subclass may define the fusion here, in place of a `with` block."""
        raise NotSupported(
            "Fusion does not exist! Define one in a `with FusionDefinition() as fd:` block"
        )

    @property
    def fusion(self) -> Fusion:
        if "fec" in vars(self):
            return self.fec.fusion()
        with _DEFINING:
            if self._fusion is None:
                with self:
                    self.definition()
            assert self._fusion is not None
            return self._fusion

    @property
    def ops(self) -> _ops.Operators:
        ops: _ops.Operators = self.fusion.ops
        return ops

    def _open(self) -> Fusion:
        self.fusion.require_open()
        return self.fusion

    @overload
    def define_tensor(
        self,
        shape: Sequence[int],
        contiguity: Sequence[bool | None] | bool = False,
        dtype: DataType = ...,
        is_cpu: bool = False,
        stride_order: Sequence[int] = (),
    ) -> Tensor: ...
    @overload
    def define_tensor(
        self,
        sizes: Sequence[int],
        strides: Sequence[int],
        dtype: DataType = ...,
        static_sizes: bool = False,
        is_cpu: bool = False,
    ) -> Tensor: ...
    def define_tensor(self, *args: Any, **kwargs: Any) -> Tensor:
        """A tensor input. In `shape`, -1 is any size and 1 is a broadcast.

        `contiguity` is in memory order, outermost first: True promises a dense stride, False
        allows any, and None marks a broadcast or expanded dimension.
        """
        return _inputs.define_tensor(self._open(), *args, **kwargs)

    def from_pytorch(self, tensor: torch.Tensor, static_sizes: bool = False) -> Tensor:
        """A tensor input with this one's dtype and layout.

        Where there is a GPU, a CPU tensor without dimensions is declared with is_cpu=True.
        """
        if not isinstance(tensor, torch.Tensor):
            raise wrong_type("tensor", "a torch.Tensor", tensor)
        if not (tensor.is_cuda or tensor.is_cpu):
            raise UserError(f"the tensor is on {tensor.device}, and must be on a GPU or the CPU")
        is_cpu = tensor.ndim == 0 and tensor.is_cpu and torch.cuda.is_available()
        dtype = torch_dtype_to_nvfuser_dtype(tensor.dtype)
        return self.define_tensor(
            sizes=tensor.shape,
            strides=tensor.stride(),
            dtype=dtype,
            static_sizes=static_sizes,
            is_cpu=is_cpu,
        )

    def define_scalar(
        self, value: complex | DataType | None = None, dtype: DataType | None = None
    ) -> Scalar:
        """A constant, or without a value a scalar input, by default of Double."""
        fusion = self._open()
        if isinstance(value, DataType) and dtype is None:
            value, dtype = None, value
        if value is None:
            scalar = fusion.scalar_input(as_dtype(dtype, DataType.Double))
        else:
            natural = python_scalar_to_nvfuser_dtype(value)  # type: ignore[arg-type]
            scalar = fusion.constant(value, as_dtype(dtype, natural))
        fusion.script.call("fd.define_scalar", [scalar._value()], {"dtype": scalar._dtype}, scalar)
        return scalar

    def define_constant(self, val: complex, dtype: DataType | None = None) -> Scalar:
        if val is None:
            raise wrong_type("val", "a number", val)
        return self.define_scalar(val, dtype)

    def define_vector(
        self,
        values: Iterable[Extent] | int | None = None,
        dtype: DataType = DataType.Int,
        *,
        size: int | None = None,
    ) -> Vector:
        """That many Int inputs, or the given ints and Scalars."""
        fusion = self._open()
        if (values is None) == (size is None):
            raise TypeError("define_vector() takes either values or a size")
        if as_dtype(dtype) not in (DataType.Int, DataType.Index):
            raise UserError(f"a vector holds Int, not {dtype}")
        if not isinstance(values, Iterable):
            count = as_int(size if values is None else values, "size")
            if count < 0:
                raise UserError(f"size can't be negative: {count}")
            return Vector(self.define_scalar(None, DataType.Int) for _ in range(count))
        values = list(values)
        vector = Vector(fusion.shape(values, "values"))
        fusion.script.call("fd.define_vector", [values], None, vector)
        return vector

    def add_output(
        self,
        output: Tensor,
        alias_input: Tensor | Sequence[int] | None = None,
        stride_order: Sequence[int] | None = None,
    ) -> None:
        """Returns `output`; or writes it into `alias_input` and returns nothing for it.

        `stride_order` may also stand in the place of `alias_input`.
        """
        fusion = self._open()
        if isinstance(output, Scalar):
            raise UserError("a scalar can't be an output; make a tensor of it with ops.full")
        fusion.tensor(output, "output")
        if isinstance(alias_input, Iterable) and stride_order is None:
            alias_input, stride_order = None, alias_input
        if alias_input is not None and stride_order is not None:
            raise TypeError("add_output() takes either alias_input or stride_order")
        if alias_input is not None:
            fusion.update(fusion.tensor(alias_input, "alias_input"), output)
            fusion.script.call("fd.add_output", [output, alias_input])
        elif stride_order is not None:
            order = axis_order_of(stride_order, output.ndim)
            fusion.outputs.append((output, order[::-1] if fusion.predates(2023, 9, 26) else order))
            fusion.script.call("fd.add_output", [output], {"stride_order": stride_order})
        else:
            fusion.outputs.append((output, None))
            fusion.script.call("fd.add_output", [output])

    # Running.

    def _compile(self) -> FusionExecutorCache:
        with _DEFINING:
            if "fec" not in vars(self):
                self.fec = self._new_cache()
            return self.fec

    def _new_cache(self) -> FusionExecutorCache:
        return FusionExecutorCache(self.fusion)

    def execute(
        self, inputs: Inputs, *, device: Device = None, **options: Any
    ) -> list[torch.Tensor]:
        """Runs the fusion on tensors and numbers, in the order of their definition.

        Args:
            inputs: A nested list or tuple stands for its entries.
            device: Needed only where no tensor settles it.
            save_repro_inputs: Remember the inputs' layouts for `last_repro_script`.
            print_repro: Print `repro_script_for(inputs)`.
            _enable_options, _disable_options: Names of nvFuser's own options, which have no effect.
        """
        if options:
            self._before_call(inputs, **options)
        try:
            fec = self.fec
        except AttributeError:
            pass
        else:
            return fec.execute(inputs, device)
        return self._compile().execute(inputs, device)

    def _before_call(
        self,
        inputs: Inputs,
        save_repro_inputs: bool = False,
        print_repro: bool = False,
        _enable_options: Iterable[str] = (),
        _disable_options: Iterable[str] = (),
        **others: Any,
    ) -> None:
        # These ask for nvFuser's schedules and diagnostics, and leave the results as they are.
        ignored = {"override_user_schedule", "capture_debug_output", "profile", "auto_schedule"}
        if unknown := others.keys() - ignored:
            raise TypeError(f"execute() got an unexpected keyword argument {min(unknown)!r}")
        as_names(_enable_options, "_enable_options")
        as_names(_disable_options, "_disable_options")
        if save_repro_inputs:
            self._saved_inputs = spell_inputs(inputs)
        if print_repro:
            print(self.repro_script_for(inputs))

    def manual_execute(self, inputs: Inputs, *, device: Device = None) -> list[torch.Tensor]:
        """The same as `execute`: Fissure chooses every schedule itself."""
        return self.execute(inputs, device=device)

    def validate(
        self,
        inputs: Inputs,
        reference_outputs: Sequence[torch.Tensor] | None = None,
        device: Device = None,
        **options: Any,
    ) -> list[torch.Tensor]:
        """Executes the fusion, raises AssertionError if the result is wrong, and returns it.

        Without references, the judge is the fuzzer's: eager PyTorch within proven bounds, the
        promised strides and aliases, and the whole storage of every input. It warns of a result
        that it can't judge. An index out of range raises IndexOutOfRange, on a GPU too.
        """
        self._before_call(inputs, **options)
        if reference_outputs is not None:
            outputs = self._compile()._executable.execute_checked(inputs, device)
            tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
            summed = tensors if self.fusion.accumulates else []
            _validation.compare(outputs, reference_outputs, summed)
            return outputs
        outputs, failure = self._compile()._executable.judge(inputs, device)
        if failure is not None:
            raise AssertionError(failure)
        return outputs

    def check_indices(self, device: Device = None) -> None:
        """Waits for the device, and raises IndexOutOfRange if a call on a GPU has met one.

        One that is never raised fails the process at its exit. The device is by default the
        current GPU, if any.
        """
        default = "cuda" if torch.cuda.is_initialized() else "cpu"
        self._compile()._executable.check_indices(default if device is None else device)

    def explain(self, inputs: Inputs, *, device: Device = None) -> Explanation:
        """Plans a call without compiling or running it."""
        return Explanation(*self._compile()._executable.explain(inputs, device))

    # Printing.

    def _function_name(self) -> str:
        return "nvfuser_fusion"

    def __repr__(self) -> str:
        if getattr(self, "_fusion", None) is None and "fec" not in vars(self):
            return f"{type(self).__name__}()"
        return self.fusion.script.function(self._function_name())

    def repro_script_for(self, inputs: Inputs | None = None) -> str:
        """A script that defines the fusion, and runs it on random inputs laid out as these are."""
        return self._repro_script(None if inputs is None else spell_inputs(inputs))

    def last_repro_script(self) -> str:
        if self._saved_inputs is None:
            raise AssertionError("no call has been made with save_repro_inputs=True")
        return self._repro_script(self._saved_inputs)

    def _repro_script(self, inputs: str | None) -> str:
        settings = self.fusion.settings
        imports = f"import torch\nfrom {self._module} import FusionDefinition, DataType\n"
        arguments = []
        if settings.options != Options():
            imports += "from fissure import DeviceDescription, Options\n"
            arguments.append(f"options={settings.options!r}")
        if not settings.strict:
            arguments.append("strict=False")
        if settings.as_of:
            arguments.append(f"as_of={spell(settings.as_of.isoformat())}")
        return (
            f"\n{imports}{self!r}with FusionDefinition({', '.join(arguments)}) as fd:\n"
            f"    {self._function_name()}(fd)\n"
            + ("" if inputs is None else f"\n{inputs}fd.execute(inputs)\n")
        )
