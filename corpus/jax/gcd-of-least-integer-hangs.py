import faulthandler

import jax
import jax.numpy as jnp
import numpy as np

device = "cpu"
faulthandler.dump_traceback_later(8, exit=True)


jax.config.update("jax_platforms", device)
jax.config.update("jax_enable_x64", True)


def fusion(T0):
    T1 = jnp.gcd(T0, jnp.int32(3))
    return [T1], {}


compiled = jax.jit(fusion)


def call(*inputs):
    outputs, updates = compiled(*[jnp.array(x) if isinstance(x, np.ndarray) else x for x in inputs])
    for i, value in updates.items():
        inputs[i][...] = value
    return [np.asarray(y) for y in outputs]


inputs = [
    np.array([-2147483648], np.int32),
]
faulthandler.dump_traceback_later(8, exit=True)
outputs = call(*inputs)
