import math

import jax
import jax.numpy as jnp
import numpy as np

device = "cpu"


jax.config.update("jax_platforms", device)
jax.config.update("jax_enable_x64", True)


def fusion(T0, T1):
    T2 = T0.astype(jnp.float32)
    T3 = T2 * T1
    return [T3], {}


compiled = jax.jit(fusion)


def call(*inputs):
    outputs, updates = compiled(*[jnp.array(x) if isinstance(x, np.ndarray) else x for x in inputs])
    for i, value in updates.items():
        inputs[i][...] = value
    return [np.asarray(y) for y in outputs]


inputs = [
    np.array([False], np.bool_).reshape(()),
    np.array([float("nan")], np.float32).reshape(()),
]
outputs = call(*inputs)
got = outputs[0].item()
assert math.isnan(got), f"outputs[0] is {got}"
