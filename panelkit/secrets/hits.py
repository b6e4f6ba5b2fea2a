"""The secrets in some data, and what must be masked for each."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from panelkit.secrets.engine import Engine
from panelkit.secrets.masking import Found, Span
from panelkit.secrets.passwords import passwords_in
from panelkit.secrets.placeholders import is_common, is_development_login, is_placeholder, is_placeholder_login
from panelkit.store.scans import PASSWORD

if TYPE_CHECKING:
    from kingfisher_sdk import Finding

DISTINCT = 12  # a shorter value may well be an ordinary word elsewhere
DELIMITER = re.compile(rb"""[^!-~]|["'`<>]""")
REACH = 4096
KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
KEY_END = 120  # room for a key's short last line, and its checksum
# In JSON: the step from one line of a notebook's cell to the next, a colour in its output, or an escaped character.
ESCAPE = re.compile(rb"""\\(?:n",\r?\n *"|u001b\[[\d;]*m|u00[2-7][0-9a-fA-F]|["\\/nrt])""")


def find_secrets(engine: Engine, data: bytes) -> list[Found]:
    """By line. The data is read as it is, and again as the text that it stands for."""
    found = _secrets_in(engine, data)
    text = _as_plain_text(data)
    if text != data:
        seen = {each.secret for each in found}
        found += [_as_written(each, data) for each in _secrets_in(engine, text) if each.secret not in seen]
    return sorted(found, key=lambda each: each.line)


def _as_plain_text(data: bytes) -> bytes:
    """A notebook without JSON's escapes, or UTF-16 that has ASCII mixed in without its zeros. Lines stay in place."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data[2:].replace(b"\0", b"")
    if b"\0" in data:
        return data
    return ESCAPE.sub(_unescaped, data)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if b"\n" in escape[0]:
        return b"\n"
    if escape[0].startswith(rb"\u001b"):
        return b""
    character: str = json.loads(b'"%s"' % escape[0])
    return character.replace("\n", "\r").encode()


def _as_written(found: Found, data: bytes) -> Found:
    """What was found in the plain text, as it must be masked in the data."""
    escaped = {json.dumps(value)[1:-1] for value in found.everywhere}
    in_place = {}
    for value in found.in_place:
        in_place[value] = [match.span() for match in re.finditer(re.escape(value.encode()), data)]
    return found._replace(everywhere=found.everywhere | escaped, in_place=in_place)


def _secrets_in(engine: Engine, data: bytes) -> list[Found]:
    findings = engine.findings(data)
    # The other half of a key pair is reported as an invisible helper of the first.
    helpers = {finding.secret for finding in findings if not finding.visible and len(finding.secret) >= DISTINCT}
    found = []
    for finding in findings:
        pieces = _pieces(data, finding) if finding.visible else []
        if pieces and not _is_placeholder(finding, "".join(pieces)):
            found.append(_found(data, finding, pieces, helpers))
            helpers = set()
    judged = {finding.secret for finding in findings if finding.visible}
    line, counted = 1, 0
    for offset, value in sorted(passwords_in(data)):
        line, counted = line + data.count(b"\n", counted, offset), offset
        if value not in judged:
            found.append(Found(PASSWORD, line, value, blocks=False, everywhere=frozenset([value]), in_place={}))
    return found


def _found(data: bytes, finding: Finding, pieces: Sequence[str], helpers: set[str]) -> Found:
    everywhere, in_place = set(helpers), {}
    for piece in pieces:
        if len(piece) >= DISTINCT and not is_common(piece):
            everywhere.add(piece)
        else:
            in_place[piece] = _places(data, finding, piece)
    if finding.is_base64_encoded:
        start, end = _span(finding)
        everywhere.add(data[start:end].decode(errors="replace"))
    rule, line = finding.rule_id.rpartition(".")[2], finding.location["line"]
    return Found(rule, line, "".join(pieces), not _is_for_development(finding), frozenset(everywhere), in_place)


def _is_placeholder(finding: Finding, secret: str) -> bool:
    login = finding.captures
    if "password" in login:
        return is_placeholder_login(login.get("username", ""), login["password"])
    if finding.rule_id.endswith(".gcp-service-account"):  # this rule matches the JSON file, whatever its key
        key = re.search(r'"private_key"\s*:\s*"([^"]*)"', secret)
        return key is not None and not KEY_LINE.search(key[1])
    return is_placeholder(secret)


def _is_for_development(finding: Finding) -> bool:
    login = finding.captures
    host = re.sub(r":\d+$", "", login.get("host", ""))
    return is_development_login(login.get("password", ""), host)


def _span(finding: Finding) -> Span:
    return finding.location["start_offset"], finding.location["end_offset"]


def _pieces(data: bytes, finding: Finding) -> list[str]:
    """The text of a finding: one value, or each line of a private key."""
    secret, (start, end) = finding.secret, _span(finding)
    if secret.startswith("-----BEGIN"):
        return _key_lines(secret)
    before, after = data[max(0, start - REACH) : start], data[end : end + REACH]
    if len(secret) < DISTINCT and data[start:end] == secret.encode() and (before[-1:].isalnum() or after[:1].isalnum()):
        # A few rules report only a scrap from the middle of what they matched.
        return [(DELIMITER.split(before)[-1] + data[start:end] + DELIMITER.split(after)[0]).decode(errors="ignore")]
    return [secret]


def _key_lines(armoured: str) -> list[str]:
    """The scanner takes all between BEGIN and END for a key. In a program that parses keys, that is code to review."""
    body = re.sub(r"\\[rn]", "\n", armoured).rpartition("-----END")[0] or armoured
    if not (lines := KEY_LINE.findall(body)):
        return []
    rest = body.rpartition(lines[-1])[2]
    return lines + (re.findall(r"[A-Za-z0-9+/=]{4,}", rest) if len(rest) < KEY_END else [])


def _places(data: bytes, finding: Finding, piece: str) -> list[Span]:
    """Where this piece overlaps its finding."""
    (start, end), value = _span(finding), piece.encode()
    matches = re.compile(re.escape(value)).finditer(data, max(0, start - len(value) + 1), end + len(value) - 1)
    return [match.span() for match in matches]
