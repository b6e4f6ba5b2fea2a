"""When the scanner's full rules are loaded. tests/git/test_scanner_rules.py checks the shortcuts against each rule."""

import base64
from importlib.metadata import requires

import kingfisher_sdk
import pytest

from panelkit.secrets.engine import KINGFISHER, MAX_BYTES, no_rule_can_match
from panelkit.secrets.scanner import Scanner
from panelkit.store.files import Store
from tests.support.in_process import ENGINE
from tests.support.sandbox import wait_for

KEY = "glpat-" + "x7Qm2Lk9Vb4Zr8Tn5Wc1"
LONG_AND_CLEAN = "total = total + 1\n" * MAX_BYTES
MESSAGES = [
    "Refresh the API key when the token expires (#1234)",
    "fix(auth): call `refresh_access_token_if_needed()` in src/services/authentication/session_manager.py",
    'Revert "Add f"\n\nThis reverts commit 9fceb02d0ae598e95dc970b74767f19372d61af8.',
    "Add f\n\nSee https://example.com/shop/issues/12\n\nSigned-off-by: Zoë Test <zoe.test@example.invalid>",
    "Add f\n\n(cherry picked from commit 9fceb02d0ae598e95dc970b74767f19372d61af8)\nChange-Id: I" + "5c3a9e17" * 5,
    "修复退款金额的计算",
]


@pytest.fixture
def loads(sealed, monkeypatch):
    """What has been loaded, in order."""
    loads = []

    def load(*rules):
        loads.append("screen" if rules else "full")
        return ENGINE(*rules)

    monkeypatch.setattr(kingfisher_sdk, "Scanner", load)
    return loads


@pytest.fixture
def run(tmp_path, loads):
    def run(text):
        """The number of secrets that a new run finds in a text, and what it loads for that."""
        loads.clear()
        scanner = Scanner(None, Store(tmp_path / "panel"))
        hits = scanner.text(text).hits
        scanner.save()
        return len(hits), loads

    return run


@pytest.mark.parametrize("message", MESSAGES)
def test_an_ordinary_message_loads_nothing(run, message):
    assert run(message) == (0, [])


def test_a_key_in_a_message_is_not_cleared_however_it_is_encoded():
    message = f"Use the token {KEY} now"
    for data in (message.encode(), message.encode("utf-16"), b"see " + base64.b64encode(message.encode())):
        assert not no_rule_can_match(data)


def test_the_full_rules_are_loaded_once_and_then_only_for_what_looks_like_a_secret(run):
    assert run(LONG_AND_CLEAN) == (0, ["full"])
    assert run(LONG_AND_CLEAN + "more") == (0, ["screen"])
    assert run(f"Use {KEY}") == (1, ["screen", "full"])


@pytest.mark.parametrize("damaged", [b"", b'{"rules": []}', b'{"rules": [{"na', b"\xff\0"])
def test_a_damaged_screen_hides_nothing_and_is_made_again(run, tmp_path, damaged):
    run(LONG_AND_CLEAN)
    [screen] = (tmp_path / "panel/screen").iterdir()
    whole = screen.read_bytes()
    screen.write_bytes(damaged)
    assert run(f"Use {KEY}") == (1, ["full"])
    assert screen.read_bytes() == whole


def test_the_scanner_is_the_version_that_the_shortcuts_were_checked_against():
    assert f"kingfisher-secret-scanner=={KINGFISHER}" in requires("git-panel")
    assert kingfisher_sdk.__version__ == KINGFISHER


def test_a_slow_start_and_a_long_scan_are_not_silent(sealed, monkeypatch):
    said = []

    def compile_rules():
        wait_for(lambda: said)
        return ENGINE()

    monkeypatch.setattr(kingfisher_sdk, "Scanner", compile_rules)
    monkeypatch.setattr("panelkit.secrets.engine.SILENT_SECONDS", 0)
    monkeypatch.setattr("panelkit.secrets.scanner.LONG_SCAN_FILES", 3)
    scanner = Scanner(None, None, said.append)
    for number in range(5):
        scanner.text(f"{LONG_AND_CLEAN}{number}")
    assert said == [
        "preparing the secret scanner; on a new machine that takes some seconds",
        "scanning for secrets: 3 files so far, 1 MB",
    ]
