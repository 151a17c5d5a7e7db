"""Values in the shape of secrets. They are made at run time, so that no file holds one."""

import base64
import random
import string
import textwrap

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, seed=0, alphabet=ALPHANUMERIC):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def github_token(seed=0):
    return "gh" + "p_" + noise(36, seed)


def anthropic_key(seed=0):
    return "sk-" + "ant-api03-" + noise(95, seed, ALPHANUMERIC + "-_")


def web_token(length=600):
    return ".".join(["ey" + "J" + noise(30), "ey" + "J" + noise(length), noise(43)])


def pem(kind="RSA PRIVATE KEY", size=1190, width=64):
    """Its lines, from the opening one to the closing one."""
    body = base64.b64encode(random.Random(kind).randbytes(size)).decode()
    return [f"-----BEGIN {kind}-----", *textwrap.wrap(body, width), f"-----END {kind}-----"]


def leaks(secret, text, length=10):
    """The stretches of the secret that are in the text."""
    stretches = (secret[at : at + length] for at in range(max(len(secret) - length, 0) + 1))
    return [stretch for stretch in stretches if stretch in text]
