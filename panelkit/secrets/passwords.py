"""Random-looking values that are given to a name such as `password`. They have no shape that kingfisher could know."""

import re
from collections.abc import Iterator
from itertools import pairwise

from panelkit.secrets.clues import from_base64
from panelkit.secrets.placeholders import MARKERS, is_placeholder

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
