"""Changes a document's values and keeps its syntax, so that the fuzzer gets past the JSON and YAML parsers."""

import random
import re

import atheris

_TOKEN = re.compile(rb'"[^"\n]*"|[\w./*-]+|\[[^\[\]{}]*\]|\{[^\[\]{}]*\}')
_ODD_VALUES = [
    *(
        b"null",
        b"true",
        b"0",
        b"-0",
        b"-1",
        b"1.0",
        b"1e999",
        b"9223372036854775808",
        b"9" * 5000,
        b"[]",
        b"{}",
        b"[null]",
    ),
    *(
        b'""',
        b'"*"',
        b'"root"',
        b'"a.b"',
        b'"\\ud800"',
        b'"\\u0000"',
        b'"a\\n"',
        b'"%s"' % (b"x" * 1100),
        b"[" * 40 + b"]" * 40,
    ),
]


def mutate(data, largest_bytes, seed):
    chance = random.Random(seed)
    tokens = list(_TOKEN.finditer(data)) + list(re.finditer(rb'"[^"\n]*"|[\w.]+', data))
    if not tokens or chance.random() < 0.3:
        return atheris.Mutate(data, largest_bytes)
    token = chance.choice(tokens)
    other = chance.choice(_ODD_VALUES) if chance.random() < 0.6 else chance.choice(tokens)[0]
    return (data[: token.start()] + other + data[token.end() :])[:largest_bytes]
