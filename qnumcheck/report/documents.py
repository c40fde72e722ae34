"""The JSON that reports are stored as."""

import json
import math
from collections.abc import Mapping


def json_document(version: int, fields: Mapping[str, object]) -> str:
    """Return strict JSON that begins with its format's version. NaN and infinity are ``null``."""
    return json.dumps(_strict({"version": version, **fields}), indent=2)


def _strict(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
