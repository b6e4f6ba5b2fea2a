"""Placeholders and published samples pass the real scanner, and keys that look real do not."""

import random
import string

import kingfisher_sdk
import pytest

from panelkit.secrets.engine import Engine
from panelkit.secrets.hits import find_secrets
from panelkit.secrets.masking import PASSWORD
from panelkit.secrets.placeholders import is_placeholder
from tests.secrets.corpus import PLACEHOLDERS, REAL_LOOKING
from tests.support.in_process import ENGINE


@pytest.fixture
def blocked(sealed, monkeypatch):
    """The files that would block even where no seat reads them."""
    monkeypatch.setattr(kingfisher_sdk, "Scanner", ENGINE)
    engine = Engine(None, print)

    def blocked(files, encoding):
        names = []
        for name, text in files.items():
            data = text.encode(encoding)
            if any(found.blocks or found.rule == PASSWORD for found in find_secrets(engine, data)):
                names.append(name)
        return names

    return blocked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_placeholders_pass_and_real_looking_keys_block(blocked, encoding):
    assert blocked(PLACEHOLDERS, encoding) == []
    assert blocked(REAL_LOOKING, encoding) == list(REAL_LOOKING)


@pytest.mark.parametrize(
    "alphabet",
    [string.digits, "0123456789abcdef", string.ascii_lowercase, string.ascii_letters + string.digits + "!$%*-_{}"],
)
def test_a_random_password_is_no_placeholder(alphabet):
    chance = random.Random(0)
    values = ["".join(chance.choices(alphabet, k=chance.randint(8, 40))) for _ in range(1000)]
    assert [value for value in values if is_placeholder(value)] == []
