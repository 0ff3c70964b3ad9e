"""Compiled programs, kept between processes in the user's own cache folder.

A store that is missing, damaged, full or read-only costs only time.
"""

import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

SETTING = "HOLDERJAX_CACHE"  # another folder, or "off"
MOST_BYTES = 2**28
SUFFIX = ".program"


def _folder() -> Path | None:
    """None if there is none to trust: whoever can write a program there can run code here."""
    given = os.environ.get(SETTING, "")
    if given.lower() in ("off", "0", "false", "no"):
        return None
    try:
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        folder = Path(given or Path(caches, "holderjax")).expanduser() / "programs"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    if os.name != "posix":
        return folder
    shared = status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return None if shared else folder


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    if (folder := _folder()) is None:
        return None
    path = folder / (key + SUFFIX)
    try:
        whole = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # so that it is the last to go
    digest, content = whole[:32], whole[32:]
    return content if digest == _digest(key, content) else None


def write(key: str, content: bytes) -> None:
    if (folder := _folder()) is None:
        return
    with suppress(OSError):
        # With the same suffix, what a killed process leaves behind is evicted like the rest.
        handle, scratch = tempfile.mkstemp(SUFFIX, dir=folder)
        try:
            with open(handle, "wb") as file:
                file.write(_digest(key, content) + content)
            os.replace(scratch, folder / (key + SUFFIX))
        finally:
            Path(scratch).unlink(missing_ok=True)
        _evict(folder)


def _evict(folder: Path) -> None:
    """Keep the programs that were used last, as many as fit."""
    files, total = {path: path.stat() for path in folder.glob("*" + SUFFIX)}, 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
        total += files[path].st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
