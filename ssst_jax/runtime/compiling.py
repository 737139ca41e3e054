"""`jit` for code that would take longer to compile than to run."""

import functools
from collections.abc import Callable
from typing import Any

import jax


def light_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """On a CPU, LLVM's first level compiles up to three times as fast. GPUs do not offer it."""

    @functools.cache
    def compiled() -> Callable[..., Any]:  # No backend may start before a cluster is joined.
        level = {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else None
        return jax.jit(function, compiler_options=level, **options)

    return functools.wraps(function)(lambda *arguments: compiled()(*arguments))
