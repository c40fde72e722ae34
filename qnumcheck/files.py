"""Writing a file so that a crash or a full disk leaves the old content, never half of the new."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the content of ``path``, keeping its mode and any symbolic link to it.

    Raises ``OSError`` as an ordinary write would, also for a file that is read-only.
    """
    target = Path(os.path.realpath(path))
    exists = target.exists()
    if exists and not target.is_file():
        target.write_bytes(content)  # A device or a pipe cannot be swapped for another file.
        return
    if exists:
        target.open("ab").close()  # Renaming would succeed where writing is not allowed.
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if exists:
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
