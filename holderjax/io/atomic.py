"""Writing so that a failure leaves no partial file and spares an existing one."""

import os
import platform
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from holderjax.io.sidecars import sidecars_of

HOST = f"{zlib.crc32(platform.node().encode()):08x}"
SCRATCH = re.compile(rf"\.holderjax-{HOST}-(\d+)-\w+\.partial.*")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _sweep(folder: Path) -> None:
    """Remove what a process of this machine left when it was killed outright."""
    for path in folder.glob(f".holderjax-{HOST}-*"):
        owner = SCRATCH.fullmatch(path.name)
        if owner and not psutil.pid_exists(int(owner[1])) and os.access(path, os.W_OK):
            _remove(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Blame `path` for a failure to write, unless another file that the user knows is named."""
    try:
        yield
    except OSError as error:
        if error.filename and ".partial" not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch file or folder that takes the place of `path` only if the block ends well.

    What GDAL kept beside the old one goes with it.
    """
    target = path.resolve()
    stem = f".holderjax-{HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    scratch = target.with_name(f"{stem}.partial{path.suffix.lower()}")
    try:
        with naming(path):
            _sweep(target.parent)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            if scratch.is_dir() and target.is_dir():  # a folder cannot be renamed over another
                old = target.rename(target.with_name(f"{stem}.replaced"))
                try:
                    scratch.replace(target)
                finally:
                    _remove(old) if target.exists() else old.rename(target)
            else:
                scratch.replace(target)
            for name in {path, target}:  # a link has sidecars of its own
                for stale in sidecars_of(name):
                    stale.unlink(missing_ok=True)
    finally:
        _remove(scratch)
