"""The scanner against its whole catalogue. The package ships no sample keys, so each is drawn from a rule's pattern."""

import base64
import random
import re
import string
from itertools import islice
from re import _parser

import pytest

from panelkit.secrets.engine import CLUES_FILE, Engine, no_rule_can_match
from panelkit.store.files import Store
from tests.secrets.make_clues import clues_text
from tests.support import tools
from tests.support.in_process import ENGINE

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::FutureWarning")]

CATEGORIES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_SPACE": " \n"}
TRIES = 200  # a draw may lack the entropy, or the word boundary, that a rule asks for


def characters(members):
    found = ""
    for kind, value in members:
        if kind.name == "RANGE":
            found += "".join(map(chr, range(value[0], min(value[1], 126) + 1)))
        elif kind.name != "NEGATE":
            found += chr(value) if kind.name == "LITERAL" else CATEGORIES.get(value.name, string.ascii_letters)
    return [chr(n) for n in range(32, 127) if chr(n) not in found] if members[0][0].name == "NEGATE" else found


def draw(parsed, chance):
    for kind, value in parsed:
        match kind.name:
            case "LITERAL":
                yield chr(value)
            case "IN":
                yield chance.choice(characters(value))
            case "ANY" | "NOT_LITERAL":
                yield chance.choice(string.ascii_letters)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inner = value
                for _ in range(chance.randint(least, min(most, least + chance.choice([0, 0, 3, 30])))):
                    yield from draw(inner, chance)
            case "SUBPATTERN":
                yield from draw(value[3], chance)
            case "BRANCH":
                yield from draw(chance.choice(value[1]), chance)


def samples(rule):
    pattern = re.sub(r"\(\?-?[ims]\)", "", rule["pattern"]).replace(r"\z", r"\Z").replace("[:alnum:]", "a-zA-Z0-9")
    chance = random.Random(rule["id"])
    return (f"first\n{''.join(draw(_parser.parse(pattern), chance))}\nlast\n" for _ in range(TRIES))


def test_a_key_of_every_rule_that_stands_alone_is_found_and_masked(inside, repo):
    scanner = inside.scanner(repo)
    catalogue = ENGINE().rules
    rules = [catalogue.detail(rule["id"]) for rule in catalogue.metadata()]
    alone = [rule for rule in rules if rule["visible"] and not rule["depends_on_rule"] and not rule["path"]]
    print(f"{len(alone)} of {len(rules)} rules stand alone")
    assert len(alone) > 300
    for rule in alone:
        sample = next((text for text in samples(rule) if scanner.text(text).hits), None)
        assert sample, rule["id"]
        masked = scanner.mask_text(sample)
        assert "[secret masked]" in masked and not scanner.text(masked).hits, rule["id"]
        assert masked.count("\n") == sample.count("\n")


def disguises(sample):
    """The sample in each form that the scanner reads, and in some that it might."""
    data = sample.encode()
    yield from (data, data.strip(b"firstla\n"), data.upper(), data.swapcase(), b"\xff\xc3" + data)
    yield sample.replace("k", "\N{KELVIN SIGN}").replace("s", "\N{LATIN SMALL LETTER LONG S}").encode()
    yield from (sample.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32"))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield from (encode(data), encode(data).rstrip(b"="), encode(encode(data)), encode(b"\xff" + data))
        yield from (before + encode(data) for before in (b"value=", b"a", b"ab", b"a/b", b"a-b_"))


def test_neither_shortcut_clears_anything_in_which_the_full_rules_find_a_secret(inside, tmp_path):
    first_run = Engine(Store(tmp_path), print)
    engine = first_run.load_full_rules()
    first_run.save_screen()
    screen = Engine(Store(tmp_path), print).load_screen()
    rules = [engine.rules.detail(rule["id"]) for rule in engine.rules.metadata()]
    by_id, found = {rule["id"]: rule for rule in rules}, set()
    for rule in rules:
        helpers = "".join(next(samples(by_id[other["rule_id"]])) for other in rule["depends_on_rule"])
        for sample in islice(samples(rule), 2):
            for data in disguises(sample + helpers):
                if secrets := {finding.rule_id for finding in engine.scan(data) if finding.visible}:
                    assert not no_rule_can_match(data) and screen.scan(data), (rule["id"], data)
                    found |= secrets
    print(f"{len(found)} rules found something")
    assert len(found) > 350


def test_the_clues_are_those_of_the_rules_and_every_match_of_a_pattern_has_them(inside):
    rules = ENGINE().rules
    assert CLUES_FILE.read_text() == clues_text(rules), "run python -m tests.secrets.make_clues"
    assert "\\u" not in CLUES_FILE.read_text(), "a piece that is not ASCII would stand for other bytes"
    for rule in rules.metadata():
        for sample in islice(samples(rules.detail(rule["id"])), 15) if rule["visible"] else ():
            match = sample.removeprefix("first\n").removesuffix("\nlast\n")
            assert not no_rule_can_match(match.encode()), (rule["id"], match)


def test_real_lock_files_raise_no_alarm(inside, repo):
    modules, scanner = tools.npm("uri-js@4.4.1").parent, inside.scanner(repo)
    for path in (modules.parent / "package-lock.json", modules / "uri-js/yarn.lock"):
        assert "sha512-" in path.read_text()
        assert scanner.text(path.read_text()).hits == ()
