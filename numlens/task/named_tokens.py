"""The tokens of a question that have names. First and second are in the prompt's order."""

import re

from numlens.errors import InputError

SITE = "second-unit"
TOKENS = {
    "first-numeral": "the first numeral's last token",
    "first-unit": "the first quantity's last token",
    "second-numeral": "the second numeral's last token",
    SITE: "the second quantity's last token",
    "next": "the token after the second quantity",
    "prompt-end": "the prompt's last token",
    "decision": "the token that predicts where the answers differ",
}
#: Where families of neurons are read.
NEURON_TOKENS = ("first-numeral", "first-unit", "second-numeral", SITE, "decision")


def read_token(text: str) -> str:
    name = re.sub(r"[\s_]+", "-", text.strip().lower())
    if name not in TOKENS:
        raise InputError(f"Unknown token {text[:40]!r}. Choose from: {', '.join(TOKENS)}.")
    return name
