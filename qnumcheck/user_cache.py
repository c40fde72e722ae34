"""Where the linter and ``qnumcheck verify`` keep what they can make again."""

import os
from pathlib import Path

from platformdirs import user_cache_dir


def cache_folder() -> Path:
    chosen = os.environ.get("QNUMCHECK_CACHE_DIR")
    return Path(chosen or user_cache_dir("qnumcheck", appauthor=False))
