"""The secrets in some data, and what must be masked for each."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from panelkit.secrets.engine import Engine, from_base64
from panelkit.secrets.masking import Found, Span
from panelkit.secrets.placeholders import MARKERS, is_common, is_development_login, is_placeholder, is_placeholder_login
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


# Random-looking values that are given to a name such as `password`. They have no shape that kingfisher could know.


SHORTEST = 8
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
      | (?P<bare>[!#-&(-_a-~]{8,512}+) (?![!#-&(-_a-~])   # up to a space or a quotation mark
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
SETTING = re.compile(rb"(?:^|\n)(?:export )?$")  # what stands before a name in a file such as .env
BASE64_VALUE = re.compile(rb""": +["']?([A-Za-z0-9+/]{11,}={0,2})["']?\r?$""", re.MULTILINE)
PRINTABLE = re.compile(rb"[!-~]+")
END_IN_CODE = re.compile(r"[,;&<>)\]}\\]")
CODE = re.compile(r"[(\[{]|^[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)+$")
# A variable, a template, an address, a version, a password's hash, or what sops and dotenvx have encrypted.
NO_PASSWORD = re.compile(r"^\$[A-Z_]+\b|\$\{|^\$\(|\{\{|://|^[v^~]?\d+\.\d+|^\$\w{1,8}\$|^ENC[(\[]|^encrypted:|\\\w")

# For each letter, those that most often follow it in the words of programs.
FOLLOWERS = """
    a:bcdgilmnprstuvy b:aeilorsu c:acehiklortu d:abdeiosu e:acdefglmnpqrstvwxy f:aefiloru g:ehinrsu h:aeiot
    i:abcdefglmnoprstvxz j:eos k:ei l:adefilostuy m:abeimopsuy n:acdefginostuv o:abcdfgiklmnoprstuvw p:aeiloprstuy q:u
    r:acdegiklmnorstuy s:acehilopstuwy t:acehilorstuy u:abceilmnprst v:aei w:aehio x:cept y:pst z:e
"""
COMMON_PAIRS = frozenset(row[0] + follower for row in FOLLOWERS.split() for follower in row[2:])
SEPARATORS = frozenset("_-./:")
ODD_SHARE = 0.5  # of the pairs of characters: about 0.2 in names, and 0.8 in random letters and digits
FEWEST_ODD = 4


def passwords_in(data: bytes) -> Iterator[tuple[int, str]]:
    """Each one's offset and value."""
    lowered = data.lower()
    for assignment in ASSIGNMENTS:
        for match in assignment.finditer(lowered):
            value = _value_given(data, match)
            if value and looks_random(value):
                yield match.start("quoted" if match["quote"] else "bare"), value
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
    if match["sign"] == b"=" and SETTING.search(before.removesuffix(name)):
        return value
    value = END_IN_CODE.split(value)[0]
    return None if CODE.search(value) else value


def looks_random(value: str) -> bool:
    if len(value) < SHORTEST or NO_PASSWORD.search(value):
        return False
    odd = ordinary = 0
    for first, second in pairwise(value):
        pair = first + second
        if pair.isdigit() or first == second or not SEPARATORS.isdisjoint(pair):
            continue
        if pair.lower() in COMMON_PAIRS and not (first.islower() and second.isupper()):
            ordinary += 1
        else:
            odd += 1
    if odd < FEWEST_ODD or odd < ODD_SHARE * (odd + ordinary):
        return False
    return not MARKERS.search(value) and not is_placeholder(value)
