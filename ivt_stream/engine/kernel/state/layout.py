"""Records are declared as annotated classes, and live in memory as NumPy's structured types.

The class names and explains the fields, and gives them their types. Only the rules are also made
as objects. A field starts as zero. `Annotated[list[Item], 8]` is an array of eight items.
"""

from functools import cache
from typing import Annotated, Any, TypeAlias, get_args, get_origin, get_type_hints

import numpy as np

Byte: TypeAlias = Annotated[int, np.int8]

_SCALARS: dict[Any, np.dtype[Any]] = {
    int: np.dtype(np.int64),
    Byte: np.dtype(np.int8),
    float: np.dtype(np.float64),
    bool: np.dtype(np.bool_),
}


class XY:
    x: float
    y: float


class XYZ:
    x: float
    y: float
    z: float


#: The values that a running median is taken over.
MEDIAN_SIZE = 64


class RunningMedian:
    added: int  # values so far
    arrived: Annotated[list[float], MEDIAN_SIZE]  # a ring of the latest
    ordered: Annotated[list[float], MEDIAN_SIZE]  # the same, from the least to the greatest


@cache
def dtype_of(declared: Any) -> np.dtype[Any]:
    if declared in _SCALARS:
        return _SCALARS[declared]
    if get_origin(declared) is Annotated:
        array, length = get_args(declared)
        return np.dtype((dtype_of(get_args(array)[0]), length))
    hints = get_type_hints(declared, include_extras=True)
    return np.dtype([(name, dtype_of(hint)) for name, hint in hints.items()], align=True)
