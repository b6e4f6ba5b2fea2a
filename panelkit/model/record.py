"""The base of everything that is stored or printed as JSON."""

from typing import Literal

from msgspec import Struct


class Record(Struct, kw_only=True):
    """A stored document. New fields need defaults, so that older files still open."""

    format: Literal[1] = 1
