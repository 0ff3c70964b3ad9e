"""Writing so that a failure leaves no partial file and spares an existing one."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only if the block ends well."""
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix.lower()}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
