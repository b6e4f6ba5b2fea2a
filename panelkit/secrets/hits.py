"""Which of the scanner's findings are secrets, and what must be masked for each."""

import re
from collections.abc import Sequence

from kingfisher_sdk import Finding

from panelkit.secrets.masking import Found, Span
from panelkit.secrets.placeholders import is_common, is_development_login, is_placeholder, is_placeholder_login

DISTINCT = 12  # a shorter value may well be an ordinary word elsewhere
DELIMITER = re.compile(rb"""[^!-~]|["'`<>]""")
REACH = 4096
KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
KEY_END = 120  # room for a key's short last line, and its checksum


def filter_hits(data: bytes, findings: Sequence[Finding]) -> list[Found]:
    """The secrets among the findings, by line."""
    # The other half of a key pair is reported as an invisible helper of the first.
    helpers = {finding.secret for finding in findings if not finding.visible and len(finding.secret) >= DISTINCT}
    found = []
    for finding in findings:
        pieces = _pieces(data, finding) if finding.visible else []
        if pieces and not _is_placeholder(finding, "".join(pieces)):
            found.append(_found(data, finding, pieces, helpers))
            helpers = set()
    return sorted(found, key=lambda each: each.line)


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
