"""The secrets in some data, and what must be masked for each.

Kingfisher finds keys by their shape. Passwords have none, so our own rule goes by the name before them.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from panelkit.secrets.engine import Engine, from_base64
from panelkit.secrets.masking import PASSWORD, Found, Span, places_of
from panelkit.secrets.placeholders import (
    is_common,
    is_development_login,
    is_placeholder,
    is_placeholder_login,
    looks_random,
)

if TYPE_CHECKING:
    from kingfisher_sdk import Finding

DISTINCT = 12  # a shorter value may well be an ordinary word elsewhere
DELIMITER = re.compile(rb"""[^!-~]|["'`<>]""")
REACH = 4096
KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
KEY_END = 120  # room for a key's short last line, and its checksum
# In JSON: the step from one line of a notebook's cell to the next, a colour in its output, or an escaped character.
ESCAPE = re.compile(rb"""\\(?:n",\r?\n *"|u001b\[[\d;]*m|u00[2-7][0-9a-fA-F]|["\\/nrt])""")
WIDE_TEXT = re.compile(rb"\0(?:[ -~]\0){16}")  # UTF-16, such as PowerShell's `>>` appends to any file
WRAPPED_BASE64 = re.compile(rb"\n(?: *[A-Za-z0-9+/]{60,80}\r?\n){2,}+ *[A-Za-z0-9+/]*=*")

WORDS = (rb"pass(?:word|wd|phrase)?", b"pwd", b"secret", b"token", b"key")
# What follows such a word, in lower case.
GIVEN_A_VALUE = rb"""
    s?\d{0,2} (?:[_.-][a-z0-9]{1,12}){0,2}                # the rest of the name, as in SECRET_KEY_BASE
    (?P<sign>
        ["'\]]{0,2} \s{1,40} value [=:]                   # XML's attributes, and the lists of Kubernetes
      | ["'\]]{0,2} [ \t]{0,40} (?: :\ ?str(?:ing)?\ ?= | => | [:?]?= | [:>] )
      | [ \t]                                             # .netrc, SQL and command lines
    ) [ \t]{0,40}
    (?: b? (?P<quote>["'`]) (?P<quoted>(?:(?!(?P=quote))[!-~]){8,512}+) (?P=quote)
      | (?!["'`]) (?=(?P<bare>[!-~]{8,512}+)(?P<ends_line>[ \r]*+(?:\n|\Z))?)
    )
"""
# One pattern for each word, as a search that starts with fixed text is many times faster.
ASSIGNMENTS = [re.compile(word + GIVEN_A_VALUE, re.VERBOSE) for word in WORDS]
NAME = re.compile(rb"[\w.-]*")
SECRET_NAME = re.compile(
    rb"(?i:passw|passphrase|pwd|secret|token|(?:^|[^a-z]|db)pass(?![a-z]))|[a-z]Pass\b|[A-Z]_KEY"
    rb"|(?i:(?:api|app|access|account|auth|private|encryption|signing|master|license)[_.-]?key)"
)
# Such a value is public, or only stands for the secret.
HARMLESS_NAME = re.compile(
    rb"public|publishable|site_?key|hash|digest|[_.-](?:id|ur[il]|file|path|name|sha\d*|rev|address)$", re.IGNORECASE
)
# What stands before a name in a file such as .env, and in one such as YAML.
LINE_START = re.compile(rb"(?:^|\n)(?:\xef\xbb\xbf)?(?:export )?\Z")
INDENT = re.compile(rb"(?:^|\n)[ \t-]*\Z")
LONGEST_PASSWORD = 511
BASE64_VALUE = re.compile(rb""": +["']?([A-Za-z0-9+/]{11,}={0,2})["']?\r?$""", re.MULTILINE)
PRINTABLE = re.compile(rb"[!-~]+")
END_IN_CODE = re.compile(r"""[,;&<>)\]}\\"'`]""")
CODE = re.compile(r"[(\[{]|^[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)+$")


def find_secrets(engine: Engine, data: bytes) -> list[Found]:
    """By line. The data is read as it is, and again as the text that it stands for."""
    found = _secrets_in(engine, data)
    seen = {each.secret for each in found}
    if (text := _as_plain_text(data)) != data:
        for each in _secrets_in(engine, text):
            if each.secret not in seen:
                found.append(_as_written(each, data))
    found += _in_wrapped_base64(engine, data)
    return sorted(found, key=lambda each: each.line)


def _as_plain_text(data: bytes) -> bytes:
    """A notebook without JSON's escapes, or a mix of UTF-16 and ASCII without its zeros. Lines stay in place."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data[2:].replace(b"\0", b"")
    if WIDE_TEXT.search(data):
        return data.replace(b"\0", b"")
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
    everywhere, in_place = set(found.everywhere), {}
    for value in found.everywhere:
        everywhere.update(_spellings(value, data))
    for value in found.in_place:
        for spelling in {value, *_spellings(value, data)}:
            in_place[spelling] = places_of(spelling, data)
    return found._replace(everywhere=frozenset(everywhere), in_place=in_place)


def _spellings(value: str, data: bytes) -> set[str]:
    """Each writer of JSON has its own choice of the signs that it escapes."""
    pattern = re.sub(r"\W", lambda sign: rf"(?:\\u[0-9a-fA-F]{{4}}|\\.|{re.escape(sign[0])})", value)
    return {spelling.decode(errors="replace") for spelling in re.findall(pattern.encode(), data)}


def _in_wrapped_base64(engine: Engine, data: bytes) -> Iterator[Found]:
    """Kingfisher decodes single lines, but `base64` wraps what it writes. A block with a secret is masked whole."""
    for block in WRAPPED_BASE64.finditer(b"\n" + data):
        text = from_base64(b"".join(block[0].split()).rstrip(b"=")).rstrip(b"\0")
        if b"\0" in text:  # a picture, or the lines of a key or certificate
            continue
        for each in _secrets_in(engine, text):
            line = data.count(b"\n", 0, block.start()) + 1
            yield each._replace(line=line, in_place={each.secret: [(block.start(), block.end() - 1)]})


def _secrets_in(engine: Engine, data: bytes) -> list[Found]:
    keys, helpers = [], set()
    for finding in engine.findings(data):
        if finding.visible:
            keys.append(finding)
        elif len(finding.secret) >= DISTINCT:  # the other half of a key pair
            helpers.add(finding.secret)
    found = []
    for finding in keys:
        pieces = _pieces(data, finding)
        if pieces and not _is_placeholder(finding, "".join(pieces)):
            found.append(_found(data, finding, pieces, helpers))
            helpers = set()
    judged = {finding.secret for finding in keys}
    line, counted = 1, 0
    for offset, value in sorted(passwords_in(data)):
        line, counted = line + data.count(b"\n", counted, offset), offset
        if value not in judged:
            found.append(Found(PASSWORD, line, value, blocks=False, everywhere=frozenset([value]), in_place={}))
    return found


def _found(data: bytes, finding: Finding, pieces: Sequence[str], helpers: set[str]) -> Found:
    everywhere, in_place = set(helpers), {}
    start, end = _span(finding)
    for piece in pieces:
        if len(piece) >= DISTINCT and not is_common(piece):
            everywhere.add(piece)
        else:
            overhang = len(piece.encode()) - 1
            in_place[piece] = places_of(piece, data, max(0, start - overhang), end + overhang)
    if finding.is_base64_encoded:
        everywhere.add(data[start:end].decode(errors="replace"))
    host = re.sub(r":\d+$", "", finding.captures.get("host", ""))
    blocks = not is_development_login(finding.captures.get("password", ""), host)
    rule = finding.rule_id.rpartition(".")[2]
    return Found(rule, finding.location["line"], "".join(pieces), blocks, frozenset(everywhere), in_place)


def _is_placeholder(finding: Finding, secret: str) -> bool:
    login = finding.captures
    if "password" in login:
        return is_placeholder_login(login.get("username", ""), login["password"])
    if finding.rule_id.endswith(".gcp-service-account"):  # this rule matches the JSON file, whatever its key
        key = re.search(r'"private_key"\s*:\s*"([^"]*)"', secret)
        return key is not None and not KEY_LINE.search(key[1])
    return is_placeholder(secret)


def _span(finding: Finding) -> Span:
    return finding.location["start_offset"], finding.location["end_offset"]


def _pieces(data: bytes, finding: Finding) -> list[str]:
    """The text of a finding: one value, or each line of a private key."""
    secret, (start, end) = finding.secret, _span(finding)
    if secret.startswith("-----BEGIN"):
        return _key_lines(secret)
    before, after = data[max(0, start - REACH) : start], data[end : end + REACH]
    is_inside_a_word = data[start:end] == secret.encode() and (before[-1:].isalnum() or after[:1].isalnum())
    if is_inside_a_word and len(secret) < DISTINCT:  # a few rules report only a scrap of what they matched
        return [(DELIMITER.split(before)[-1] + data[start:end] + DELIMITER.split(after)[0]).decode(errors="ignore")]
    return [secret]


def _key_lines(armoured: str) -> list[str]:
    """The scanner takes all between BEGIN and END for a key. In a program that parses keys, that is code to review."""
    body = re.sub(r"\\[rn]", "\n", armoured).rpartition("-----END")[0] or armoured
    if not (lines := KEY_LINE.findall(body)):
        return []
    rest = body.rpartition(lines[-1])[2]
    if len(rest) < KEY_END:
        lines += re.findall(r"[A-Za-z0-9+/=]{4,}", rest)
    return lines


def passwords_in(data: bytes) -> Iterator[tuple[int, str]]:
    """An offset on the line of each, and its value."""
    lowered = data.lower()
    for assignment in ASSIGNMENTS:
        for match in assignment.finditer(lowered):
            value = _value_given(data, match)
            if value and len(value) <= LONGEST_PASSWORD and looks_random(value):
                yield match.end("sign"), value
    if b"kind: Secret" in data:  # Kubernetes keeps its secrets in Base64, under any name
        for match in BASE64_VALUE.finditer(data):
            decoded = from_base64(match[1].rstrip(b"=")).rstrip(b"\0\n")
            if PRINTABLE.fullmatch(decoded) and looks_random(decoded.decode()):
                yield match.start(1), match[1].decode()


def _value_given(data: bytes, match: re.Match[bytes]) -> str | None:
    """None where the name is not that of a secret, or where what follows it is code."""
    before = data[max(0, match.start() - 64) : match.start("sign")]
    name = NAME.findall(before)[-2]
    if not SECRET_NAME.search(name) or HARMLESS_NAME.search(name):
        return None
    if match["sign"].isspace() and not re.search(rb"(?i)\bpassword$|_[A-Z]+$", name):
        return None
    if match["quote"]:
        return data[slice(*match.span("quoted"))].decode()
    value = data[slice(*match.span("bare"))].decode()
    lead = before.removesuffix(name)
    if match["sign"] == b"=" and LINE_START.search(lead):
        return value
    in_code, *rest = END_IN_CODE.split(value)
    if CODE.search(in_code):
        return None
    fills_its_line = INDENT.search(lead) and match["ends_line"] is not None
    if fills_its_line and rest and rest[-1]:  # code would end in such a sign, so these are part of the value
        return value
    return in_code
