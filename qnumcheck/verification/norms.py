"""The norm in which each quantity's error is judged. In each, a right answer has a size near 1.

The 2-norm of 2ⁿ equal probabilities is 2^(-n/2), so in that norm a wide enough vector of zeros
would be right.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def norm(difference: NDArray[Any], quantity: str) -> float:
    """Return the size of an error. NaN is infinitely large."""
    with np.errstate(all="ignore"):
        sizes = np.abs(difference)
        largest = float(sizes.max(initial=0.0))
        if quantity == "gradient" or not 0 < largest < math.inf:
            return math.inf if math.isnan(largest) else largest
        if quantity == "probabilities":
            return float(sizes.sum())
        if quantity == "density_matrix":
            return largest * float(np.linalg.norm(difference / largest, "nuc"))
        return largest * math.sqrt(np.sum((sizes / largest) ** 2))
