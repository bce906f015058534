"""Nested state as JSON and a flat dict of arrays, so that a file can hold it without pickle.

In the JSON, every object has one key, which says what it stands for. `docs/files.md` lists them.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from regret_envs.errors import InputTypeError
from regret_envs.util.jit import Array

_MAX_DEPTH, _LARGE_BYTES = 64, 1 << 20


def encode(value: Any, path: str, arrays: dict[str, Array], depth: int = 0) -> Any:
    """`value` as JSON. Its arrays are added to `arrays`, under names that begin with `path`."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if depth > _MAX_DEPTH:
        raise InputTypeError(f"{path[:80]}... holds itself, or is nested over {_MAX_DEPTH} deep.")
    if isinstance(value, np.str_):
        return str(value)
    if isinstance(value, np.ndarray) and (parts := _without_zeros(value)):
        names = [_store(part, f"{path}.{name}", arrays) for name, part in parts.items()]
        return {"sparse": [list(value.shape), *names]}
    if isinstance(value, np.ndarray | np.generic):
        return {"array" if isinstance(value, np.ndarray) else "scalar": _store(value, path, arrays)}
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        if tensor.dtype == torch.bfloat16:  # numpy has no such type, and float32 holds every value of it
            return {"bfloat16": _store(tensor.float().numpy(), path, arrays)}
        return {"tensor": _store(tensor.numpy(), path, arrays)}
    if isinstance(value, bytes):
        return {"bytes": _store(np.frombuffer(value, np.uint8), path, arrays)}
    if isinstance(value, Mapping):
        pairs = [
            [encode(key, path, arrays, depth + 1), encode(item, f"{path}/{key}", arrays, depth + 1)]
            for key, item in value.items()
        ]
        return {"dict": pairs}
    if isinstance(value, list | tuple):
        items = [encode(item, f"{path}/{i}", arrays, depth + 1) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.random.Generator):
        hint = " Store its bit_generator.state."
    else:
        hint = " Store its state_dict()." if hasattr(value, "state_dict") else ""
    raise InputTypeError(
        f"{path} is a {type(value).__name__}, which an agent file cannot hold. It takes dicts, lists and "
        f"tuples of arrays, torch tensors, numbers, text, bytes and None.{hint}"
    )


def _without_zeros(array: Array) -> dict[str, Array] | None:
    """For a large array that is mostly zeros, a bit for each entry, and the entries whose bit is set."""
    if array.nbytes < _LARGE_BYTES or array.dtype.kind not in "biuf" or array.itemsize > 8:
        return None
    # By their bits, so that -0.0 is kept.
    flat = array.reshape(-1)
    bits = flat.view(f"u{array.itemsize}")
    if 2 * np.count_nonzero(bits) > len(flat):
        return None
    nonzero = bits != 0
    return {"nonzero": np.packbits(nonzero), "values": flat[nonzero]}


def _store(value: Any, path: str, arrays: dict[str, Array]) -> str:
    # safetensors silently garbles an array that is not contiguous.
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or not array.dtype.isnative:
        raise InputTypeError(
            f"{path} is an array of {array.dtype}, and agent files hold only booleans, integers and floats."
        )
    name = path if path not in arrays else f"{path}#{len(arrays)}"
    arrays[name] = array
    return name


def decode(value: Any, arrays: Mapping[str, Array]) -> Any:
    """What `encode` was given. Named tuples come back as plain ones."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "dict":
        return {decode(key, arrays): decode(item, arrays) for key, item in content}
    if tag == "tuple":
        return tuple(decode(content, arrays))
    if tag == "sparse":
        shape, nonzero, values = content[0], arrays[content[1]], arrays[content[2]]
        if len(nonzero) != -(-math.prod(shape) // 8):
            raise ValueError("a sparse array has the wrong shape")
        whole = np.zeros(shape, values.dtype)
        whole.reshape(-1)[np.unpackbits(nonzero, count=whole.size).view(np.bool_)] = values
        return whole
    array = np.require(arrays[content], requirements="W")
    if tag in ("tensor", "bfloat16"):
        import torch

        return torch.from_numpy(array) if tag == "tensor" else torch.from_numpy(array).bfloat16()
    if tag == "bytes":
        return array.tobytes()
    return {"array": array, "scalar": array[()]}[tag]
