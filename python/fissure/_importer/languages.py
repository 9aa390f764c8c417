"""What a report is, and what to do with it, when it has no Python script for nvFuser."""

import re

_DEFINITION = re.compile(r"\.(?:define_tensor|from_pytorch)\(")
_ADVICE = {
    r"\bnvFusion\d+\(|^# Constructed by |^ *(?:import|from) thunder\b": (
        "this is a Thunder trace or program, which can't be imported. To get the nvFuser script "
        "of one of its fusions, run `jitted = thunder.jit(fn, nv_store_fusion_inputs=True)` once, "
        "and print `thunder.examine.get_nvfuser_repro(thunder.last_traces(jitted)[-1], "
        '"nvFusion0")`'
    ),
    r"\bTEST_[FP]\(|\bTensorView ?\*|\bFusionGuard\b|<Fusion>|\badd(?:In|Out)put\(|^#include\b": (
        "this is C++, and C++ repros can't be imported. Write the fusion with nvFuser's Python "
        "FusionDefinition, which has the same ops, or as a case file "
        "(docs/reference/case-format.md)"
    ),
    r"%kernel|\bT\d+_[gls]\w*\[|\b__global__\b": (
        "this is nvFuser's printed IR or a CUDA kernel, which can't be imported. To get the Python "
        "script, run the program with NVFUSER_DUMP=python_definition, or print "
        "`fd.repro_script_for(inputs)`"
    ),
}


def other_language(text: str) -> str | None:
    if _DEFINITION.search(text):
        return None
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, text, re.M)), None)
