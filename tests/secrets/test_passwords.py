"""Random-looking values that are given to a secret's name, and the code and settings that only resemble them."""

import base64
import random
import string

import pytest

from panelkit.secrets.hits import passwords_in
from panelkit.secrets.placeholders import looks_random

VALUE = "q7Zx" + "Vw2Kp9" + "LmT4bj"


def values(text):
    return {value for _, value in passwords_in(text.encode())}


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=@",
        "export db_pass = '@'\r\n",
        "\ufeffSECRET_KEY_BASE=@ # for production",
        '{"clientSecret": "@", "port": 1}',
        "  api-key: @",
        'password: str = "@"',
        'os.environ["API_TOKEN"] = "@"',
        "connect(user=name, passwd='@')",
        "'password' => '@',",
        "Server=db;Uid=shop;Pwd=@;Timeout=5",
        "<password>@</password>",
        '<add key="ClearTextPassword" value="@" />',
        "- name: DB_PASSWORD\n  value: @",
        "machine shop login ann password @",
        "CREATE USER shop PASSWORD '@';",
        "ENV STRIPE_KEY @",
    ],
)
def test_each_way_to_give_a_value(line):
    assert values(line.replace("@", VALUE)) == {VALUE}


def test_each_random_value_of_a_kubernetes_secret():
    user, first, second = (base64.b64encode(text.encode()).decode() for text in ("administrator", VALUE, f"{VALUE}Q\n"))
    data = f"data:\n  user: {user}\n  db: {first}\n  mail: '{second}'\r\n"
    assert values(f"kind: Secret\n{data}") == {first, second}
    assert values(f"kind: ConfigMap\n{data}") == set()


def test_a_setting_may_hold_any_sign():
    assert values(f"A=1\nPASSWORD={VALUE}&(;#\n") == {f"{VALUE}&(;#"}


@pytest.mark.parametrize(
    "line",
    [
        "password = getPasswordFromKeychain2",
        "token = jwt.b64Hs256(x)",
        "secret = cfg.k8sXyz",
        "PASSWORD=${DB_PW_2FQX}",
        "PASSWORD=change-me-in-production",
        "SECRET_KEY=xxxxxxxxxxxxxxxxxxxx",
        "PASSWORD=ENC[AES256_GCM,data:@]",
        "PublicKeyToken=b77a5c561934e089",
        "token_id: @",
        "cache_key: @",
        "bypass = '@'",
        "jsonwebtoken: 9.0.0_qz7xvw2kp9",
        "the tests pass 9fceb02d0ae598e95dc970b7",
    ],
)
def test_what_is_no_password(line):
    assert values(line.replace("@", VALUE)) == set()


@pytest.mark.parametrize(
    ("alphabet", "length", "share"),
    [
        (string.ascii_letters + string.digits, 10, 0.95),
        (string.ascii_letters + string.digits, 16, 0.99),
        (string.ascii_letters + string.digits + "!#$%&*+=?@^", 16, 0.98),
        (string.ascii_lowercase + string.digits, 16, 0.98),
        ("0123456789abcdef", 32, 0.99),
    ],
)
def test_nearly_every_generated_password_looks_random(alphabet, length, share):
    chance = random.Random(0)
    found = sum(looks_random("".join(chance.choices(alphabet, k=length))) for _ in range(1000))
    assert found >= share * 1000


@pytest.mark.parametrize("sign", ";&')")
@pytest.mark.parametrize("line", ["\ufeffDB_PASSWORD={}\r\n", "db:\n  password: {}\n"])
def test_a_setting_is_taken_whole_whatever_signs_it_holds(line, sign):
    value = f"x9Q{sign}{VALUE}"
    assert [found for _, found in passwords_in(line.format(value).encode())] == [value]
