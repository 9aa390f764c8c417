"""The targets that runner_test.cpp loads."""

import os
import subprocess
import uuid

import fissure
from fissure.targets import NotSupported, Support, Target
from fissure.targets.nvfuser import NvFuser


class Moody(Target):
    """Eager PyTorch, which misbehaves as the style "mood" tells it to."""

    support = Support(
        without_ops=["lgamma"],
        styles={"updates": ["last", "early", "sliced"], "reshape": ["reshape", "view"]},
    )
    remedies = (("mood", {"mood": "good"}),)

    def compile(self, program):
        mood = program.style.get("mood")
        if mood == "declining":
            raise NotSupported("not today")
        fusion = program.torch_function()

        def call(*inputs):
            outputs = fusion(*inputs)
            if mood == "sloppy":
                outputs[0] *= 1.001
            elif mood == "clobbering":
                inputs[0].as_strided((1,), (1,), 0).zero_()
            elif mood == "raising":
                raise KeyError(inputs[0].shape)
            elif mood == "raising-in-generated-code":
                exec(compile("1 / 0", f"/cache/{uuid.uuid4().hex}.py", "exec"))
            elif mood == "not-compiling":
                output = b"In f:\nk.cpp:3:7: error: 'tmp6' was not declared\n"
                raise subprocess.CalledProcessError(1, "g++", output)
            elif mood == "dying":
                os._exit(3)
            return outputs

        return call


class NvFuserOnFissure(NvFuser):
    def __init__(self):
        fissure.compat.install()
        super().__init__()
