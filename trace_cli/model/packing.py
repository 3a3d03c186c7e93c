"""Large matrices in few bits: each short run of a row is rounded to multiples of its own step."""

import numpy as np

_RUNS = {4: 16, 8: 64}  # values that share a step, for each number of bits
_PARTS = ("codes", "steps", "shape")


def packed(name: str, matrix: np.ndarray, bits: int) -> dict[str, np.ndarray]:
    """Arrays to store in place of `matrix`. Its rows turn by about 0.1 radian in 4 bits, and 0.006 in 8."""
    run, most = _RUNS[bits], 2 ** (bits - 1) - 1
    runs = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % run))).reshape(len(matrix), -1, run)
    steps = np.abs(runs).max(2, keepdims=True) / most
    steps = steps.clip(np.finfo(np.float16).smallest_subnormal).astype(np.float16)
    codes = np.rint(runs / steps).clip(-most, most).astype(np.int8, order="C")
    if bits == 4:
        codes = codes[..., : run // 2] << 4 | codes[..., run // 2 :] & 15
    arrays = codes, steps, np.array([*matrix.shape, bits])
    return {f"{name}:{part}": np.ascontiguousarray(array) for part, array in zip(_PARTS, arrays, strict=True)}


def unpacked(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`stored`, with each packed matrix as float32 again."""
    arrays = dict(stored)
    for name in [key.removesuffix(":codes") for key in stored if key.endswith(":codes")]:
        codes, steps, (rows, columns, bits) = (arrays.pop(f"{name}:{part}") for part in _PARTS)
        if bits == 4:
            codes = np.concatenate([codes >> 4, codes << 4 >> 4], 2)
        arrays[name] = (codes * steps.astype(np.float32)).reshape(rows, -1)[:, :columns]
    return arrays
