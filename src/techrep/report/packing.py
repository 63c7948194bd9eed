"""Long arrays of numbers, small enough to mail. assets/elements.js unpacks them."""

import base64
import zlib
from typing import Any

import numpy as np


def packed(values: np.ndarray) -> dict[str, Any]:
    """Unsigned integers stay exact. Any other number keeps the upper half of its double: six digits, at any size."""
    is_whole = values.dtype.kind == "u"
    if not is_whole:
        doubles = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        values = (doubles.view(np.uint64) + np.uint64(1 << 31)) >> np.uint64(32)
    # Like bytes lie together, where they compress well. Searching for longer matches would gain nothing.
    planes = values.astype("<u4").ravel().view(np.uint8).reshape(-1, 4).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    data = compressor.compress(planes.tobytes()) + compressor.flush()
    return {"whole": is_whole, "bytes": base64.b64encode(data).decode()}
