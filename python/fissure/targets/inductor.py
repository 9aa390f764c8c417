"""torch.compile as a target."""

import contextlib
import copy
import dataclasses
import importlib
import inspect
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch._dynamo
import torch._inductor.config

from fissure.targets import (
    BatchCall,
    Call,
    Contract,
    NotSupported,
    Program,
    Support,
    Target,
    _compile_styles,
    _inductor_savings,
    _inductor_switches,
)
from fissure.targets._compile_styles import rarely
from fissure.targets._coverage import untraced

# How the layers below Dynamo word a limit that they know of.
_KNOWN_LIMIT = re.compile(r"does not yet (handle|support)|not (currently|yet) supported|\bbanned\b")

# Fusion differs in company, so one case in so many is traced by itself.
_ONE_ALONE_IN = 16
_GRAPHS_OF_PROGRAMS = 3  # In a batch.

# Switches that users turn, and that change what is compiled.
_FLAGS = {
    "dynamo.specialize_float": ["True"],
    "functorch.activation_memory_budget": ["0.0", "0.5"],
    "functorch.aggressive_recomputation": ["True"],
    "inductor.allow_buffer_reuse": ["False"],
    "inductor.cpp.enable_loop_tail_vec": ["False"],
    "inductor.cpp.simdlen": ["256", "1"],
    "inductor.cpp_wrapper": ["True"],
    "inductor.emulate_precision_casts": ["True"],
    "inductor.enable_auto_functionalized_v2": ["False"],
    "inductor.freezing": ["True"],
    "inductor.loop_ordering_after_fusion": ["False"],
    "inductor.memory_planning": ["True"],
    "inductor.pattern_matcher": ["False"],
    "inductor.realize_reads_threshold": ["1"],
    "inductor.unroll_reductions_threshold": ["1", "64"],
}

Inputs = Mapping[int, Sequence[Any]]
Results = Mapping[int, Sequence[Any] | None]


class Inductor(Target):
    name = "torch.compile"
    support = Support(
        # A graph would break where a computed scalar becomes a Python number. Layouts are promises
        # that PyTorch has no way to make.
        without=["scalar-ops", "host-tensors", "split-layouts"],
        styles={
            "backend": ["inductor"],
            "shapes": ["static", "dynamic", "automatic"],
            "updates": ["last", "early", "sliced"],
            "reshape": ["reshape", "view"],
        },
        languages=["fusion", "program"],
        program_styles={
            "backend": ["inductor"],
            "shapes": ["static", "static", "automatic", "automatic", "automatic", "dynamic"],
            "graph_breaks": rarely(40, "middle", "middle", "everywhere"),
            "export": rarely(60, "export", "export", "export", "aoti"),
            "mode": rarely(80, "max-autotune", "reduce-overhead"),
            **{flag: rarely(150, *values) for flag, values in _FLAGS.items()},
        },
    )
    contract = Contract(
        rounds_casts=False,
        keeps_subnormals=False,
        signs_zeros=False,
        # Triton's exp is 2 ** (x * log2(e)), whose error grows with x.
        extra_ulps=128,
        # The vectorized erf of the CPU is a polynomial with an absolute error.
        absolute_error=2**-20,
        # PyTorch's manual defines both by the rounded quotient, and the CPU's vectors follow it.
        exact_remainders=False,
    )
    remedies: Sequence[tuple[str, Mapping[str, str]]] = (
        ("inductor", {"backend": "aot_eager"}),
        ("aot_eager", {"backend": "eager"}),
        ("eager", {"backend": "none"}),
    )

    backend = "inductor"
    """A subclass may name another back end of torch.compile."""
    packages = ("torch", "triton")
    batch_size = 32

    @classmethod
    def warm_up(cls, device: str) -> None:
        torch._dynamo.config.suppress_errors = False
        torch._dynamo.config.recompile_limit = 64
        # A failure must not depend on what was compiled before, and the fuzzer has a process for
        # each core already.
        torch._inductor.config.fx_graph_cache = False
        torch._dynamo.config.automatic_dynamic_local_pgo = False
        torch._inductor.config.compile_threads = 1
        _inductor_savings.apply()
        if device == "cpu":
            # The first compilation probes the host compiler, which takes many seconds.
            # A backward pass would start threads.
            torch.compile(lambda x: x.sin().sum(0), backend=cls.backend, dynamic=True)(
                torch.ones(20, 21)
            )
        else:
            # Importing Inductor's lowerings would start CUDA, and asking for a GPU, even by way of
            # NVML, starts a thread. Either rules out a fork.
            with contextlib.suppress(ImportError):
                importlib.import_module("triton")

    def _styled(self, program: Program) -> Program:
        """A lesser back end stays, as that is how a failure's layer is found."""
        if program.style.get("backend", "inductor") not in ("inductor", "fissure"):
            return program
        return dataclasses.replace(program, style={**program.style, "backend": self.backend})

    def compile(self, program: Program) -> Call:
        with untraced():
            torch.compiler.reset()
        return _compile_alone(self._styled(program))

    def contract_for(self, program: Program) -> Contract:
        if not _compile_styles.export_kind(program) and program.style.get("mode") is None:
            return self.contract
        # An exported program promises values alone, and a CUDA graph works on copies.
        return dataclasses.replace(self.contract, shares_views=False, keeps_strides=False)

    def batch_key(self, program: Program) -> object:
        program = self._styled(program)
        options = _compile_styles.arguments(program)
        if options["backend"] == "none" or type(self).compile is not Inductor.compile:
            return None
        if not _compile_styles.is_plain(program) or "mode" in options or not options["fullgraph"]:
            return None
        if _has_cpp_kernels(program):
            return ()
        digest = zlib.crc32(program.text.encode())
        goes_alone = (
            # Equal sizes of different cases would become one symbol, with guards between them.
            options["dynamic"]
            # AOTAutograd treats a whole graph apart if any of its inputs share a storage.
            or _compile_styles.shares_storage(program)
            or digest % _ONE_ALONE_IN == 0
        )
        if goes_alone or program.language == "fusion":
            return None if goes_alone else tuple(options.items())
        # Programs raise often, which spoils their graph, and one whose sizes change makes all its
        # company dynamic.
        has_one_call = program.text.count("\ncall\n") == 1
        return (options["backend"], digest % _GRAPHS_OF_PROGRAMS) if has_one_call else None

    def compile_batch(self, programs: Sequence[Program]) -> BatchCall:
        torch.compiler.reset()
        programs = [*map(self._styled, programs)]
        return (_build_together if _has_cpp_kernels(programs[0]) else _trace_together)(programs)

    def switches(self) -> Mapping[str, AbstractContextManager[object]]:
        return _inductor_switches.switches() if self.backend == "inductor" else {}

    def rules(self) -> Iterable[Callable[..., Any]]:
        # Not at the top: on a GPU, importing the lowerings starts CUDA.
        lowering = importlib.import_module("torch._inductor.lowering")
        rules = [*lowering.decompositions.values(), *lowering.lowerings.values()]
        rules += torch._decomp.decomposition_table.values()
        # Those that a factory makes serve many ops, and say nothing of any.
        return [
            r for r in rules if "<locals>" not in getattr(inspect.unwrap(r), "__qualname__", "")
        ]

    def repro(self, program: Program) -> str:
        return f"{program.torch_source}\n\n{_compile_styles.source(self._styled(program))}"


class Decompositions(Inductor):
    """All of torch.compile but Inductor's own passes and code generators."""

    backend = "aot_eager_decomp_partition"
    support = dataclasses.replace(
        Inductor.support,
        program_styles={
            key: values
            for key, values in Inductor.support.program_styles.items()
            if key not in ("backend", "mode") and not key.startswith("inductor.")
        },
    )
    remedies = (("decompositions", {"backend": "aot_eager"}), *Inductor.remedies[1:])
    repro = Inductor.repro


def _compile_alone(program: Program) -> Call:
    plain = program.torch_function()
    if _compile_styles.arguments(program)["backend"] == "none":
        return plain
    scope = {program.function_name: plain, "torch": torch}
    compiled = program.run(_compile_styles.source(program), **scope).call
    graphs = int(_compile_styles.export_kind(program) is not None)

    def call(*inputs: Any) -> Sequence[torch.Tensor]:
        nonlocal graphs
        graphs_before = _graphs()
        try:
            outputs: Sequence[torch.Tensor] = compiled(*inputs)
        except Exception as error:
            if _is_refusal(error):
                raise NotSupported(str(getattr(error, "inner_exception", error))) from None
            if _raises(plain, inputs):
                raise NotSupported("eager PyTorch rejects the call too") from None
            if isinstance(error, torch._dynamo.exc.TorchRuntimeError):
                raise error from _behind_dynamo(error)
            raise
        finally:
            graphs += _graphs() - graphs_before
        if not graphs:
            raise NotSupported("torch.compile made no graph")
        return outputs

    return call


def _build_together(programs: Sequence[Program]) -> BatchCall:
    """Each case has the graphs that it would have alone. Only their kernels share a build."""
    # Not at the top: on a GPU, much of Inductor starts CUDA when it is imported.
    from fissure.targets._kernel_pool import KernelPool, Unbuilt

    pool = KernelPool()
    compiled = [*map(_compile_alone, programs)]
    waiting: set[int] = set()

    def attempt(calls: Inputs) -> Results:
        results: dict[int, Sequence[Any] | None] = {}
        for i in sorted(calls.keys() - waiting):
            # An op of ATen may update an input before the first kernel is reached.
            storages = [x.untyped_storage() for x in calls[i] if isinstance(x, torch.Tensor)]
            contents = [storage.clone() for storage in storages]
            try:
                with pool.collecting():
                    results[i] = compiled[i](*calls[i])
            except Unbuilt:
                waiting.add(i)
                for storage, before in zip(storages, contents, strict=True):
                    storage.copy_(before)
            except Exception:
                results[i] = None
        return results

    def call(calls: Inputs) -> Results:
        if results := attempt(calls):
            return results
        pool.build()
        waiting.clear()
        return attempt(calls)

    return call


def _trace_together(programs: Sequence[Program]) -> BatchCall:
    """The cases make one graph."""
    fusions = [program.torch_function() for program in programs]

    def together(calls: Inputs) -> Inputs:
        return {i: fusions[i](*inputs) for i, inputs in calls.items()}

    compiled = torch.compile(together, **_compile_styles.arguments(programs[0]))
    graphs: list[Inputs] = []  # The inputs that each was compiled for.

    def reuse(i: int, inputs: Sequence[Any]) -> Sequence[Any] | None:
        """As alone, a call takes an earlier graph whose guards it passes."""
        for earlier in (graph for graph in reversed(graphs) if i in graph):
            try:
                with torch.compiler.set_stance("fail_on_recompile"):
                    outputs: Inputs = compiled({**copy.deepcopy(earlier), i: inputs})
                return outputs[i]
            except RuntimeError as error:
                if "fail_on_recompile" not in str(error):
                    raise
        return None

    def call(calls: Inputs) -> Inputs:
        reused = {i: y for i, inputs in calls.items() if (y := reuse(i, inputs)) is not None}
        if reused:
            return reused
        graphs.append(copy.deepcopy(calls))
        graphs_before = _graphs()
        outputs: Inputs = compiled(calls)
        if len(graphs) == 1 and _graphs() == graphs_before:
            raise NotSupported("torch.compile made no graph")
        return outputs

    return call


def _has_cpp_kernels(program: Program) -> bool:
    return program.device == "cpu" and _compile_styles.arguments(program)["backend"] == "inductor"


def _graphs() -> int:
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def _behind_dynamo(error: BaseException) -> BaseException | None:
    """Dynamo raises all errors of fake tensors anew, from one place."""
    cause = error.__context__
    while cause and cause.__context__ and type(cause).__module__ == torch._dynamo.exc.__name__:
        cause = cause.__context__
    return cause


def _is_refusal(error: Exception) -> bool:
    refusals = torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError
    return isinstance(error, refusals) or _KNOWN_LIMIT.search(str(error)) is not None


def _raises(function: Callable[..., object], inputs: Sequence[Any]) -> bool:
    """What PyTorch itself rejects, such as `view` on some strides, is no fault of the compiler."""
    try:
        function(*inputs)
    except Exception:
        return True
    return False
