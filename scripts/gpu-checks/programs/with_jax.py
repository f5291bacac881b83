"""Takes 30 steps of a small network in JAX, and 30 more in its own profile if an argument names a folder."""

import sys

import jax
from jax import numpy as jnp


def loss(weights: list[jax.Array], images: jax.Array) -> jax.Array:
    features = jax.nn.relu(jax.lax.conv(images, weights[0], (1, 1), "SAME"))
    return jnp.square(features.reshape(len(images), -1) @ weights[1]).mean()


def step(weights: list[jax.Array], images: jax.Array) -> list[jax.Array]:
    return [each - 1e-6 * slope for each, slope in zip(weights, jax.grad(loss)(weights, images), strict=True)]


def train(weights: list[jax.Array]) -> None:
    for number in range(30):
        with jax.profiler.StepTraceAnnotation("train", step_num=number):
            weights = jax.block_until_ready(compiled(weights, images))
    print(f"{loss(weights, images):.0f}")


images, weights = jnp.ones((64, 32, 32, 32)), [jnp.full((32, 32, 3, 3), 0.01), jnp.full((32768, 256), 1e-4)]
compiled = jax.jit(step)
train(weights)
if sys.argv[1:]:
    with jax.profiler.trace(sys.argv[1]):
        train(weights)
