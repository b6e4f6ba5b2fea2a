"""Secrets that the scanner takes for real. They are put together here, so that the repository holds none."""

import random
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def word(seed, length, alphabet=ALPHANUMERIC):
    return "".join(random.Random(str(seed)).choices(alphabet, k=length))


def token(seed=0):
    return "gh" + "p_" + word(seed, 36)


def password(seed=0):
    """One that is a secret inside `database_url`, and a mere word elsewhere."""
    return word(f"password {seed}", 18)


def database_url(secret, user="app"):
    return "postgres:" + f"//{user}:{secret}@db.internal.corp/shop"


def armour(edge):
    return f"-----{edge} RSA PRIV" + "ATE KEY-----"


def key_lines(seed=0):
    return [*(word(f"{seed} {line}", 64) for line in range(6)), word(f"{seed} end", 10) + "=="]


def private_key(seed=0, newline="\n"):
    return newline.join([armour("BEGIN"), *key_lines(seed), armour("END"), ""])
