"""Arithmetic over metrics. The text is parsed here into a list of steps, and never run as code."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.errors import suggest
from streamod.core.selector import Selector

MOST_CHARACTERS = 2000
MOST_DEPTH = 32
MOST_METRICS = 64
_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.])
    |(?P<function>\w+)\s*\(
    |(?P<name>[^\W\d][\w.:]*|`[^`]+`)(?P<labels>\s*\{(?:[^"'}]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*\})?
    |(?P<symbol>\*\*|[-+*/%^(),])|(?P<end>$))""",
    re.VERBOSE,
)
_Function = Callable[..., Floats]
_OPERATORS: dict[str, tuple[int, _Function]] = {
    "+": (1, np.add),
    "-": (1, np.subtract),
    "*": (2, np.multiply),
    "/": (2, np.divide),
    "%": (2, np.mod),
    "^": (4, np.power),
    "**": (4, np.power),
}
_SIGN = 3  # binds less tightly than a power
_FUNCTIONS: dict[str, tuple[int, _Function]] = {
    "abs": (1, np.abs),
    "sqrt": (1, np.sqrt),
    "log": (1, np.log),
    "log10": (1, np.log10),
    "exp": (1, np.exp),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
}


class Operand(NamedTuple):
    name: str
    labels: Selector


class _Call(NamedTuple):
    arguments: int
    function: _Function


class Expression:
    """Its `operands` are the columns that it is evaluated on.

    >>> Expression("100 * errors / max(requests, 1)").evaluate(np.array([[1.0, 4.0], [0.0, 0.0]])).tolist()
    [25.0, 0.0]
    """

    def __init__(self, text: object) -> None:
        if not isinstance(text, str | Expression):
            raise ValueError("must be text, like 'errors / requests'")
        self.text = str(text)
        if len(self.text) > MOST_CHARACTERS:
            raise ValueError(f"is longer than {MOST_CHARACTERS:,} characters")
        self.operands: list[Operand] = []
        self._steps: list[float | int | _Call] = []  # in postfix order: a constant, a column, or a call
        self._position = 0
        self._parse(0, 0)
        if self._peek()["end"] is None:
            raise self._unexpected("an operator")
        if not self.operands:
            raise ValueError("names no metric")

    def evaluate(self, table: Floats) -> Floats:
        """Not finite where a metric is missing or the arithmetic has no answer."""
        stack: list[Floats | float] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, _Call):
                    stack[-step.arguments :] = [step.function(*stack[-step.arguments :])]
                else:
                    stack.append(table[:, step] if isinstance(step, int) else step)
        return np.where(np.isnan(table).any(axis=1), np.nan, stack[0])

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def _parse(self, tightness: int, depth: int) -> None:
        """Reads as far as operators bind more tightly than this."""
        if depth > MOST_DEPTH:
            raise ValueError(f"is nested more than {MOST_DEPTH} deep")
        self._parse_term(depth)
        while (symbol := self._peek()["symbol"]) in _OPERATORS and _OPERATORS[symbol][0] > tightness:
            self._position = self._peek().end()
            binding, function = _OPERATORS[symbol]
            self._parse(min(binding, _SIGN), depth + 1)  # powers group from the right
            self._steps.append(_Call(2, function))

    def _parse_term(self, depth: int) -> None:
        token = self._peek()
        if token["end"] is not None or token["symbol"] not in (None, "(", "-", "+"):
            raise self._unexpected("a metric or a number")
        self._position = token.end()
        if token["number"]:
            self._steps.append(float(token["number"]))
        elif token["name"]:
            self._steps.append(
                self._column(Operand(token["name"].strip("`"), Selector((token["labels"] or "").strip())))
            )
        elif name := token["function"]:
            if name not in _FUNCTIONS:
                raise ValueError(f"unknown function {name!r}; {suggest(name, _FUNCTIONS)}")
            call = _Call(*_FUNCTIONS[name])
            for following in "," * (call.arguments - 1) + ")":
                self._parse(0, depth + 1)
                self._expect(following)
            self._steps.append(call)
        elif token["symbol"] == "(":
            self._parse(0, depth + 1)
            self._expect(")")
        else:
            self._parse(_SIGN, depth + 1)
            self._steps.append(_Call(1, np.negative if token["symbol"] == "-" else np.positive))

    def _column(self, operand: Operand) -> int:
        if operand not in self.operands:
            if any(
                other.name == operand.name and not (other.labels.text and operand.labels.text)
                for other in self.operands
            ):
                raise ValueError(f"uses {operand.name} with and without labels; each series can fill only one place")
            if len(self.operands) == MOST_METRICS:
                raise ValueError(f"names more than {MOST_METRICS} metrics")
            self.operands.append(operand)
        return self.operands.index(operand)

    def _peek(self) -> re.Match[str]:
        if token := _TOKEN.match(self.text, self._position):
            return token
        raise self._unexpected("a metric, a number or an operator; put an unusual name in `backticks`")

    def _expect(self, symbol: str) -> None:
        if self._peek()["symbol"] != symbol:
            raise self._unexpected(repr(symbol))
        self._position = self._peek().end()

    def _unexpected(self, wanted: str) -> ValueError:
        rest = self.text[self._position :].strip()
        return ValueError(f"at {repr(rest[:20]) if rest else 'its end'}: expected {wanted}")
