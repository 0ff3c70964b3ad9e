"""Printing on a console whose encoding lacks some characters."""

import codecs
import io
import sys
import unicodedata
from typing import Any

STAND_IN = "holderjax-stand-in"


def _plain(character: str) -> str:
    """The same without its accents, or else its escape."""
    parts = unicodedata.normalize("NFKD", character.replace("×", "x"))
    bare = "".join(part for part in parts if not unicodedata.combining(part))
    return bare if bare.isascii() else character.encode("ascii", "backslashreplace").decode()


def _stand_in(error: Any) -> tuple[str, int]:
    return "".join(map(_plain, error.object[error.start : error.end])), error.end


def tolerate_any_encoding() -> None:
    codecs.register_error(STAND_IN, _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=STAND_IN)
