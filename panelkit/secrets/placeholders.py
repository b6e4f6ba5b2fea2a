"""Telling secrets from words, placeholders and published samples, by the value alone: a README can leak a key too."""

import base64
import hashlib
import hmac
import re
from itertools import pairwise
from urllib.parse import unquote

# Keys that their vendors publish, as the start of their SHA-256. GitHub's appears under each of its prefixes.
PUBLISHED_KEYS = {
    "7e498f91828a193cac5ecbe7": "the token in GitHub's documentation",
    "ac9265e56c79b234607ec72c": "the API key in Google Cloud's documentation",
    "0011cc25eb4320717494d270": "the key of Azure's storage emulator",
    "aa6547439583c3a275d4542a": "the key of the Cosmos DB emulator",
    "0b5dd075ccdd03c42f4edda8": "the bot token in Telegram's documentation",
    "2cafc0970149a84f3b9e62ea": "a test key in Stripe's documentation",
    "f2d6ca16515033e5dce14eba": "another",
}
# Anybody can make a JSON Web Token that is signed with one of these.
SAMPLE_SIGNING_KEYS = (
    "secret",
    "your-256-bit-secret",
    "your-384-bit-secret",
    "your-512-bit-secret",
    "a-string-secret-at-least-256-bits-long",
    "super-secret-jwt-token-with-at-least-32-characters-long",
)
SAMPLE_LOGINS = {("scott", "tiger")}

# A value made only of such words, with at least one noun, is a placeholder: "pass", "my_db_password", "testpass".
NOUNS = (
    "pass|pwd|pw|secret|token|key|credentials?|test|admin|root|guest|user|foo|bar|baz|postgres|mysql|redis|mongo"
    "|todo|tbd|fixme|passwort|kennwort|geheim|motdepasse|contrase[nñ]a|senha|wachtwoord"
)
OTHER_WORDS = (
    "word|wd|phrase|name|my|the|some|super|top|very|strong|secure|insecure|not|real|new|old|wrong|bad|invalid|default"
    "|db|database|app|api|access|auth|bearer|personal|proxy|smtp|mail|dev|local|demo|ing|goes|here|enter|insert|put"
)
STOCK_PHRASE = re.compile(f"(?:{OTHER_WORDS})*(?:{NOUNS})(?:{NOUNS}|{OTHER_WORDS})*")
LONGEST_PHRASE = 64
LOOK_ALIKES = str.maketrans("@403$5", "aaoess")  # p@ssw0rd, s3cr3t
COUNTING = re.compile(r"(?:1|12|123|1234|12345|123456)\W*$")
TEMPLATE_FIELD = re.compile(r"\{\d?\}|%s")
NAMED_FIELD = re.compile(r"%\([a-z_]+\)s", re.I)
VARIABLE_NAME = re.compile(r"(?:[A-Z]{1,15}_)*(?:PASSWORD|PASSWD|PASS|PWD|SECRET|TOKEN)(?:_[A-Z]{1,15})*")

# Plain words that tell the reader what to do: "choose-a-long-password", "set_me".
VERBS = set("add ask choose create enter fill generate insert paste pick provide put set supply type use".split())
OBJECTS = set("password passphrase pass secret token key value me this here".split())

# These words ask the reader to put in another value.
MARKERS = re.compile(r"your|change[-_]?(?:me|it|this)|replace|placeholder|example|sample|dummy|fake|redacted", re.I)
PLAIN_WORDS = re.compile(r"[a-z]{1,15}|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z][a-z]{2,14})+")
SHORTEST_RUN = 5  # of filler, such as XXXXX or 12345
ENOUGH_FILLER = 12
ENOUGH_RANDOM = 8  # characters; fewer are a key's fixed prefix, such as "api03"

# This machine, a name that is reserved for examples, or a service of a Compose file.
LOCAL_HOST = re.compile(
    r"127(?:\.\d+){3}|0\.0\.0\.0|\[::1\]|host\.docker\.internal"
    r"|(?:.*\.)?(?:localhost|test|example|invalid|example\.(?:com|org|net))"
    r"|(?!.*prod)[a-z_-]+",
    re.I,
)
SIMPLE_PASSWORD = re.compile(r"[a-z]{1,12}(?:[-_][a-z]{1,12}){0,2}\d{0,3}")
COMMON_WORDS = re.compile(r"[A-Za-z][a-z]{0,14}(?:[-_][a-z]{1,15})?")
UNPRONOUNCEABLE = re.compile(r"[^aeiouy_-]{5}", re.I)

SHORTEST_PASSWORD = 8
# A variable, a template, an address, a version, a password's hash, or what sops and dotenvx have encrypted.
NO_PASSWORD = re.compile(r"^\$[A-Z_]+\b|\$\{|^\$\(|\{\{|://|^[v^~]?\d+\.\d+|^\$\w{1,8}\$|^ENC[(\[]|^encrypted:|\\\w")

# For each letter, those that most often follow it in the words of programs.
FOLLOWERS = """
    a:bcdgilmnprstuvy b:aeilorsu c:acehiklortu d:abdeiosu e:acdefglmnpqrstvwxy f:aefiloru g:ehinrsu h:aeiot
    i:abcdefglmnoprstvxz j:eos k:ei l:adefilostuy m:abeimopsuy n:acdefginostuv o:abcdfgiklmnoprstuvw p:aeiloprstuy q:u
    r:acdegiklmnorstuy s:acehilopstuwy t:acehilorstuy u:abceilmnprst v:aei w:aehio x:cept y:pst z:e
"""
COMMON_AFTER = dict(row.split(":") for row in FOLLOWERS.split())
SEPARATORS = frozenset("_-./:")
ODD_SHARE = 0.5  # of the pairs of characters: about 0.2 in names, and 0.8 in random letters and digits
FEWEST_ODD = 4


def looks_random(value: str) -> bool:
    if len(value) < SHORTEST_PASSWORD or NO_PASSWORD.search(value):
        return False
    odd = ordinary = 0
    for first, second in pairwise(value):
        pair = first + second
        if pair.isdigit() or first == second or not SEPARATORS.isdisjoint(pair):
            continue
        starts_a_word = first.islower() and second.isupper()
        if second.lower() in COMMON_AFTER.get(first.lower(), "") and not starts_a_word:
            ordinary += 1
        else:
            odd += 1
    if odd < FEWEST_ODD or odd < ODD_SHARE * (odd + ordinary):
        return False
    return not MARKERS.search(value) and not is_placeholder(value)


def is_placeholder(value: str) -> bool:
    """Whether a key or password stands in for a real one, or is a sample that everybody knows."""
    tests = (_is_stock_phrase, _is_variable, _is_instruction, _is_filled_in, _is_published, _is_sample_jwt)
    return any(test(value) for test in tests)


def is_placeholder_login(user: str, password: str) -> bool:
    """The same for the login in a URL."""
    if user == password:
        return True
    if _random_length(user) >= 2 * ENOUGH_RANDOM:  # some services take the key as the user, with any password
        return False
    return (user, password) in SAMPLE_LOGINS or is_placeholder(password) or is_placeholder(unquote(password))


def is_development_login(password: str, host: str) -> bool:
    """Whether this is a simple password for a local server, as in postgres://shop:books@localhost."""
    return bool(LOCAL_HOST.fullmatch(host) and SIMPLE_PASSWORD.fullmatch(password))


def is_common(value: str) -> bool:
    """Whether a value reads as a word or two, which code may well hold for other reasons."""
    return bool(COMMON_WORDS.fullmatch(value)) and not UNPRONOUNCEABLE.search(value)


def _is_stock_phrase(value: str) -> bool:
    if len(value) > LONGEST_PHRASE:
        return False
    text = COUNTING.sub("", TEMPLATE_FIELD.sub("", value.lower()))
    letters = re.sub(r"[\W_]", "", text.translate(LOOK_ALIKES))
    return bool(STOCK_PHRASE.fullmatch(letters))


def _is_variable(value: str) -> bool:
    return bool(NAMED_FIELD.fullmatch(value) or VARIABLE_NAME.fullmatch(value))


def _is_instruction(value: str) -> bool:
    words = re.sub(r"[-_.]|(?<=[a-z])(?=[A-Z])", " ", value.strip("-_.")).lower().split(" ")
    if not all(word.isalpha() and is_common(word) for word in words):
        return False
    return words[0] in VERBS and not OBJECTS.isdisjoint(words[1:])


def _is_filled_in(value: str) -> bool:
    """Real keys have runs of one letter too, so what counts is that nothing random is left beside them."""
    rest, filler = _without_filler(value)
    if not rest.strip():
        return True
    rest, markers = MARKERS.subn(" ", rest)
    return (markers > 0 or filler >= ENOUGH_FILLER) and _random_length(rest) < ENOUGH_RANDOM


def _without_filler(value: str) -> tuple[str, int]:
    """The value with a space for each run such as XXXXX, 12345 or abcde, and the length of those runs."""
    runs: list[str] = []
    for character in value:
        if runs and _follows(runs[-1][-1].lower(), character.lower()):
            runs[-1] += character
        else:
            runs.append(character)
    rest, filler = "", 0
    for run in runs:
        if len(run) < SHORTEST_RUN:
            rest += run
        else:
            rest += " "
            filler += len(run)
    return rest, filler


def _follows(previous: str, character: str) -> bool:
    return character == previous or previous + character in "01234567890 abcdefghijklmnopqrstuvwxyz"


def _random_length(text: str) -> int:
    """How many of the letters and digits are not part of plain words."""
    return sum(len(part) for part in re.findall(r"[^\W_]+", text) if not PLAIN_WORDS.fullmatch(part))


def _is_published(value: str) -> bool:
    key = re.sub(r"^gh[a-z]_", "", value)
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24] in PUBLISHED_KEYS


def _is_sample_jwt(value: str) -> bool:
    if not value.startswith("eyJ"):
        return False
    signed, _, signature = value.encode(errors="replace").rpartition(b".")
    for key in SAMPLE_SIGNING_KEYS:
        for algorithm in ("sha256", "sha384", "sha512"):
            expected = base64.urlsafe_b64encode(hmac.digest(key.encode(), signed, algorithm))
            if expected.rstrip(b"=") == signature.rstrip(b"="):
                return True
    return False
