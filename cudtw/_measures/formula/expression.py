"""What the engines and the tools need to know of an expression: its C++ type, its channels, its work and its form."""

import functools
import math
import struct
from collections import Counter
from collections.abc import Iterator, Sequence

from .parsing import Part, parse

MOST_CHANNELS = 32  # a GPU holds them in registers
_SLOTS = {
    "Divide": 8,
    "Sqrt": 8,
    "Exp": 20,
    "Log": 35,
    "Tanh": 30,
    "Sin": 45,
    "Cos": 45,
    "Atan2": 45,
    "Asin": 55,
    "Pow": 65,
}
_EVEN, _ODD = ("Fabs", "Cos"), ("Sin", "Tanh", "Asin", "Multiply", "Divide")
_COMMUTATIVE = "Add", "Multiply", "Fmin", "Fmax", "Equal"
_NEVER_NEGATIVE = "Fabs", "Sqrt", "Exp", "Less", "LessEqual", "Equal"


class Expression:
    """It is told apart by identity, which makes a quick key. Its parameters' values are no part of it."""

    def __init__(self, text: str, parameters: tuple[str, ...]) -> None:
        self.root = parse(text, parameters)
        parts = list(_parts(self.root))
        # The sweep is given these alone, in this order.
        self.channels: list[int] = sorted({each.key[1] for each in parts if each.name == "Channel"}) or [0]
        if len(self.channels) > MOST_CHANNELS:
            raise ValueError(f"The cost uses {len(self.channels)} channels, and the limit is {MOST_CHANNELS}.")
        for number, name in enumerate(parameters):
            if Part("Parameter", key=number) not in parts:
                raise ValueError(f"The cost is given {name}, which its expression does not use.")
        self.slots = 1 + sum(_SLOTS.get(each.name, 1) for each in set(parts) if each.operands)
        self.is_symmetric = _form(self.root, 0) == _form(self.root, 1)  # as far as that shows
        self.type_name = f"Formula<{self._type(self.root)}, {len(self.channels)}>"

    def may_be_negative(self, parameters: Sequence[float]) -> bool:
        """False only if its form shows that. A parameter that is NaN may have any value."""
        return not _is_never_negative(self.root, parameters)

    def _type(self, part: Part) -> str:
        if part.name == "Channel":
            return f"formula::Channel<{part.key[0]}, {self.channels.index(part.key[1])}>"
        if part.name == "Literal":
            return f"formula::Literal<0x{struct.pack('>d', part.key).hex()}ull>"
        own = f"formula::{part.name}" + ("" if part.key is None else f"<{part.key}>")
        return f"formula::Call<{', '.join([own, *map(self._type, part.operands)])}>" if part.operands else own


expression_of = functools.lru_cache(maxsize=256)(Expression)


def _parts(part: Part) -> Iterator[Part]:
    yield part
    for operand in part.operands:
        yield from _parts(operand)


def _form(part: Part, swaps: int) -> tuple[int, str]:
    """A sign and a text, which are equal only for equal functions. It `swaps` the two points if that is 1."""
    if not part.operands:
        return 1, f"{part.name}{(part.key[0] ^ swaps, part.key[1]) if part.name == 'Channel' else part.key}"
    name, forms = part.name, [_form(each, swaps) for each in part.operands]
    if name == "Negative":
        return -forms[0][0], forms[0][1]
    if name == "Subtract":
        name, forms[1] = "Add", (-forms[1][0], forms[1][1])
    forms = sorted(forms, key=lambda form: form[1]) if name in _COMMUTATIVE else forms
    sign, is_odd = 1, name in _ODD or (name == "Raised" and part.key % 2 == 1)
    if name == "Add":
        sign, forms = forms[0][0], [(own * forms[0][0], text) for own, text in forms]
    elif is_odd or name in (*_EVEN, "Raised"):
        sign, forms = math.prod(own for own, _ in forms) if is_odd else 1, [(1, text) for _, text in forms]
    return sign, f"{name}{part.key}({' '.join(f'{own}{text}' for own, text in forms)})"


def _factors(part: Part) -> list[Part]:
    is_product = part.name in ("Multiply", "Divide")
    return [factor for each in part.operands for factor in _factors(each)] if is_product else [part]


def _is_never_negative(part: Part, parameters: Sequence[float]) -> bool:
    def holds(part: Part) -> bool:
        return _is_never_negative(part, parameters)

    def is_at_least_one(part: Part) -> bool:
        return part.name == "Literal" and part.key >= 1

    name, operands = part.name, part.operands
    match name:
        case "Literal" | "Parameter":
            return name == "Literal" or parameters[part.key] >= 0
        case "Multiply" | "Divide":
            return all(count % 2 == 0 or holds(each) for each, count in Counter(_factors(part)).items())
        case "Raised" | "Pow" | "Tanh" | "Asin":
            return (name == "Raised" and part.key % 2 == 0) or holds(operands[0])
        case "Add" | "Fmin" | "Where":
            return all(map(holds, operands[-2:]))
        case "Fmax":
            return any(map(holds, operands))
        case "Subtract":
            return is_at_least_one(operands[0]) and operands[1].name in ("Sin", "Cos", "Tanh")
        case "Log":
            terms = operands[0].operands
            return operands[0].name == "Add" and any(map(is_at_least_one, terms)) and holds(operands[0])
    return name in _NEVER_NEGATIVE
