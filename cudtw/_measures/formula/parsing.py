"""Reads an expression in C++'s syntax into a tree of the operations in kernels/terms/formula.cuh.

No text of a user's reaches a compiler. Clang's vectors would give a comparison or a cast another meaning than a GPU.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

POINTS = "a", "b"
FUNCTIONS = dict.fromkeys(("fabs", "sqrt", "exp", "log", "sin", "cos", "asin", "tanh"), 1)
FUNCTIONS |= dict.fromkeys(("fmin", "fmax", "pow", "atan2"), 2)
MOST_TOKENS, MOST_DEPTH = 2000, 64

_TOKEN = re.compile(r"\.?\d(?:[eE][-+]|[\w.])*|[A-Za-z_]\w*|[<>=!]=|&&|\|\||\*\*|\+\+|--|\S", re.ASCII)
_WHOLE, _REAL = r"0|[1-9]\d*", r"((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?"
_LEVELS = ("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_ARITHMETIC = {"+": "Add", "-": "Subtract", "*": "Multiply", "/": "Divide"}
_MOST_MULTIPLIED_POWER = 16


class Part(NamedTuple):
    name: str  # of an operation, or "Channel", "Parameter" or "Literal"
    operands: tuple["Part", ...] = ()
    key: Any = None  # a channel's side and number, a parameter's number, a literal's value, or the power of "Raised"
    is_whole: bool = False  # whether its type in C++ is an integer
    depth: int = 0


_ZERO, _ONE = (Part("Literal", key=value, is_whole=True) for value in (0.0, 1.0))


def parse(text: str, parameters: Sequence[str]) -> Part:
    parser = _Parser(text, parameters)
    root = parser.conditional()
    parser.expect("")
    return root


class _Parser:
    def __init__(self, text: str, parameters: Sequence[str]) -> None:
        self._text, self._parameters, self._at, self._nesting = text, parameters, 0, 0
        self._tokens: list[tuple[str, int]] = []
        for found in _TOKEN.finditer(text):
            if len(self._tokens) == MOST_TOKENS:
                raise ValueError(f"The cost's expression is too long: the limit is {MOST_TOKENS:,} tokens.")
            self._tokens.append((found[0], found.start()))
        self._tokens.append(("", len(text.rstrip())))

    def conditional(self) -> Part:
        self._descend(1)
        part = self._binary(0)
        if self._takes("?"):
            yes = self.conditional()
            self.expect(":")
            no = self.conditional()
            part = self._call("Where", part, yes, no, is_whole=yes.is_whole and no.is_whole)
        self._descend(-1)
        return part

    def expect(self, wanted: str) -> None:
        if not self._takes(wanted):
            hint = "; write a power as pow(u, v)" if self._next in ("^", "**") else ""
            self._fail(f"expected {repr(wanted) if wanted else 'an operator'} {self._place}{hint}")

    def _binary(self, least: int) -> Part:
        part = self._unary()
        while (level := _PRECEDENCE.get(sign := self._next, -1)) >= least:
            at = self._advance()
            other = self._binary(level + 1)
            if sign == "/" and part.is_whole and other.is_whole:
                self._fail("C++ would round this quotient of integers toward 0; write one of them as in 1.0 / 2", at)
            part = self._operator(sign, part, other)
        return part

    def _operator(self, sign: str, u: Part, v: Part) -> Part:
        if sign in _ARITHMETIC:
            return self._call(_ARITHMETIC[sign], u, v, is_whole=u.is_whole and v.is_whole)
        if sign == "!=":
            return self._operator("==", self._operator("==", u, v), _ZERO)
        if sign in ("&&", "||"):
            holds = self._operator("!=", v, _ZERO)
            return self._call("Where", u, *((holds, _ZERO) if sign == "&&" else (_ONE, holds)), is_whole=True)
        name = {"==": "Equal", "<": "Less", "<=": "LessEqual"}[sign.replace(">", "<")]
        return self._call(name, *((v, u) if ">" in sign else (u, v)), is_whole=True)

    def _unary(self) -> Part:
        if (sign := self._next) not in ("+", "-", "!"):
            return self._primary()
        self._advance()
        self._descend(1)
        part = self._unary()
        self._descend(-1)
        if sign == "!":
            return self._operator("==", part, _ZERO)
        return part if sign == "+" else self._call("Negative", part, is_whole=part.is_whole)

    def _primary(self) -> Part:
        if self._takes("("):
            part = self.conditional()
            self.expect(")")
            return part
        if re.match(r"\.?\d", token := self._next, re.ASCII):
            return self._literal()
        if not (token.isascii() and token.isidentifier()):
            self._fail(f"expected an expression {self._place}")
        at = self._advance()
        if token in POINTS:
            self.expect("[")
            if not re.fullmatch(r"0|[1-9]\d{0,8}", index := self._next):
                self._fail("an index must be a whole number, counted from 0")
            self._advance()
            self.expect("]")
            return Part("Channel", key=(POINTS.index(token), int(index)))
        if token in FUNCTIONS:
            return self._function(token, at)
        if token not in self._parameters:
            hint = (
                f"the functions are {', '.join(FUNCTIONS)}" if self._next == "(" else f"give it as Cost(..., {token}=1)"
            )
            self._fail(f"use of undeclared identifier {token!r}; {hint}", at)
        return Part("Parameter", key=self._parameters.index(token))

    def _literal(self) -> Part:
        is_whole = re.fullmatch(_WHOLE, token := self._next) is not None
        if not (is_whole or re.fullmatch(_REAL, token)) or math.isinf(value := float(token.rstrip("fF"))):
            self._fail(f"{token!r} is not a finite decimal number")
        self._advance()
        return Part("Literal", key=value, is_whole=is_whole)

    def _function(self, name: str, at: int) -> Part:
        self.expect("(")
        operands = [self.conditional()]
        while self._takes(","):
            operands.append(self.conditional())
        self.expect(")")
        if len(operands) != (count := FUNCTIONS[name]):
            self._fail(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(operands)}", at)
        power = operands[-1]
        if name == "pow" and power.name == "Literal" and power.key in range(1, _MOST_MULTIPLIED_POWER + 1):
            return self._call("Raised", operands[0])._replace(key=int(power.key))
        return self._call(name.capitalize(), *operands)

    def _call(self, name: str, *operands: Part, is_whole: bool = False) -> Part:
        self._require_depth(depth := 1 + max(each.depth for each in operands))
        return Part(name, operands, None, is_whole, depth)

    def _descend(self, levels: int) -> None:
        self._nesting += levels
        self._require_depth(self._nesting)

    def _require_depth(self, depth: int) -> None:
        if depth > MOST_DEPTH:
            self._fail(f"more than {MOST_DEPTH} operations lie inside each other; group a long sum with brackets")

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    @property
    def _place(self) -> str:
        return f"before {self._next!r}" if self._next else "at the end"

    def _advance(self) -> int:
        self._at += 1
        return self._at - 1

    def _takes(self, token: str) -> bool:
        is_next = self._next == token
        self._at += is_next
        return is_next

    def _fail(self, cause: str, at: int | None = None) -> NoReturn:
        position = self._tokens[self._at if at is None else at][1]
        *earlier, start = self._text[:position].split("\n")
        line = self._text.split("\n")[len(earlier)].replace("\t", " ")
        raise ValueError(
            f"cost:{len(earlier) + 1}:{len(start) + 1}: error: {cause}\n    {line}\n    {' ' * len(start)}^"
        )
