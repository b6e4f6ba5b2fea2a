"""What the scanner's findings amount to, and how they are masked."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kingfisher_sdk import Finding

MASK = "[secret masked]"
DISTINCT = 12  # a shorter value may well be an ordinary word elsewhere
WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")  # the scanner reads these too
DELIMITER = re.compile(rb"""[^!-~]|["'`<>]""")
REACH = 4096
KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
KEY_END = 120  # room for a key's short last line, and its checksum


class Found(NamedTuple):
    rule: str
    line: int
    secret: str
    values: frozenset[str]  # all that must be masked with it


def filter_hits(data: bytes, findings: Sequence["Finding"]) -> list[Found]:
    """The secrets among the findings, by line."""
    # The other half of a key pair is reported as an invisible helper of the first.
    helpers = {finding.secret for finding in findings if not finding.visible and len(finding.secret) >= DISTINCT}
    found = []
    for finding in findings:
        if finding.visible and (pieces := _pieces(data, finding)):
            encoded = [_written(data, finding)] if finding.is_base64_encoded else []
            values = frozenset([*pieces, *encoded, *helpers])
            found.append(Found(finding.rule_id.rpartition(".")[2], finding.location["line"], "".join(pieces), values))
            helpers = set()
    return sorted(found, key=lambda each: each.line)


def _pieces(data: bytes, finding: "Finding") -> list[str]:
    secret, start, end = finding.secret, finding.location["start_offset"], finding.location["end_offset"]
    if secret.startswith("-----BEGIN"):
        return _key_lines(secret)
    before, after = data[max(0, start - REACH) : start], data[end : end + REACH]
    if before.endswith(f"//{secret}:".encode()):  # postgres://root:root@db keeps nothing from anybody
        return []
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


def _written(data: bytes, finding: "Finding") -> str:
    return data[finding.location["start_offset"] : finding.location["end_offset"]].decode(errors="replace")


def mask_values(data: bytes, values: Iterable[str]) -> bytes:
    """The data with these values masked, on the same lines as before. A short one is masked only as a whole word."""
    wide = WIDE if b"\0" in data else ()
    for value in sorted(values, key=len, reverse=True):
        mask = MASK + "\n" * value.count("\n")
        if len(value) >= DISTINCT:
            data = data.replace(value.encode(), mask.encode())
        else:
            data = re.sub(rb"(?:(?<!\w)|(?<=\\n))%s(?!\w)" % re.escape(value.encode()), mask.encode(), data)
        for encoding in wide:
            data = data.replace(value.encode(encoding), mask.encode(encoding))
    return data
