"""The scanner against its whole catalogue. The package ships no sample keys, so each is drawn from a rule's pattern."""

import random
import re
import string
from re import _parser

import pytest

from tests.support import tools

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
    catalogue = scanner.load().rules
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


def test_real_lock_files_raise_no_alarm(inside, repo):
    modules, scanner = tools.npm("uri-js@4.4.1").parent, inside.scanner(repo)
    for path in (modules.parent / "package-lock.json", modules / "uri-js/yarn.lock"):
        assert "sha512-" in path.read_text()
        assert scanner.text(path.read_text()).hits == ()
