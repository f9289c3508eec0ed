"""Random expressions with no side effects and no undefined behaviour, whatever the values of their variables.

Each carries its C type, so that conversions can stay implicit, and a bound, so that signed arithmetic can stay signed.
"""

from dataclasses import dataclass

from scalars import BOOL, DOUBLE, FLOAT, INT, INTEGERS, LONG, UINT, ULONG, VARIABLES, Scalar
from scalars import awkward_integer, common, promoted, unsigned


@dataclass
class Expression:
    text: str  # needs no more parentheses to be an operand
    scalar: Scalar
    bound: int = 64  # an integer is no further from zero than two to this power

    def __post_init__(self):
        self.bound = min(self.bound, self.scalar.magnitude)

    def __str__(self):
        return self.text


NAMED_INTEGERS = {
    INT: ["'a'", "'\\xff'", "true", "INT32_MAX", "INT32_MIN", "INT8_MIN", "UINT16_MAX", "FLT_MANT_DIG"],
    UINT: ["UINT32_MAX", "UINT32_C(7)"],
    LONG: ["INT64_MAX", "INT64_MIN", "INT64_C(-3)"],
    ULONG: ["UINT64_MAX", "SIZE_MAX", "UINT64_C(1)", "sizeof(long long)", "sizeof(1ULL)", "sizeof(1.0)"],
}
NAMED_REALS = {
    FLOAT: ["FLT_MIN", "FLT_MAX", "FLT_EPSILON", "INFINITY", "NAN", "0x1p-149f", "1e-40F"],
    DOUBLE: ["DBL_MIN", "DBL_MAX", "DBL_EPSILON", "0x1p-1074", "1e-310"],
}
UNARY_FUNCTIONS = "sqrt fabs floor ceil trunc round rint nearbyint logb".split()
BINARY_FUNCTIONS = "fmin fmax fmod remainder fdim nextafter".split()


def integer_literal(rng):
    if rng.random() < 0.15:
        scalar = rng.choice(list(NAMED_INTEGERS))
        return Expression(rng.choice(NAMED_INTEGERS[scalar]), scalar)
    value = awkward_integer(rng, rng.choice([4, 8, 32, 64]))
    suffix = rng.choice(["", "", "", "u", "L", "UL", "LL", "ULL", "ull", "llu"])
    hexadecimal = value >> 63 or rng.random() < 0.4
    candidates = [LONG, ULONG] if "l" in suffix.lower() else [INT, UINT, LONG, ULONG]
    if "u" in suffix.lower():
        candidates = [scalar for scalar in candidates if not scalar.signed]
    elif not hexadecimal:
        candidates = [scalar for scalar in candidates if scalar.signed]
    scalar = next(scalar for scalar in candidates if value < 1 << scalar.magnitude)
    return Expression((hex(value) if hexadecimal else str(value)) + suffix, scalar, value.bit_length())


def real_literal(rng, scalar=None):
    scalar = scalar or rng.choice([FLOAT, FLOAT, FLOAT, DOUBLE])
    if rng.random() < 0.15:
        return Expression(rng.choice(NAMED_REALS[scalar]), scalar)
    digits = rng.choice(["0.0", "1.", "2.0", ".5", "0.1", "3.0", "1e10", "0x1.8p-3", repr(rng.uniform(0, 9))])
    text = digits + ("f" if scalar == FLOAT else "")
    return Expression(f"(-{text})" if rng.random() < 0.3 else text, scalar)


def constant(rng, scalar):
    """For a table. It is not valid CUDA to narrow in braces, or to round a constant that is too small to zero."""
    return f"({scalar.name}){real_literal(rng, scalar) if scalar.real else integer_literal(rng)}"


def cast(value, scalar):
    keeps_value = not value.scalar.real and (scalar.signed or not value.scalar.signed)
    return Expression(f"(({scalar.name}){value})", scalar, value.bound if keeps_value else 64)


class Expressions:
    """The part of a Scope that reads its places."""

    def integer(self, depth=2):
        if depth <= 0 or self.rng.random() < 0.1:
            return self._leaf(False, depth)
        forms = [self._arithmetic] * 3 + [self._bitwise, self._division, self._shift] * 2
        forms += [self.condition, self._unary, self._narrowed, self._narrowed, self._from_real, self._about_real]
        return self.rng.choice(forms + [lambda d: self._choice(self.integer, d)])(depth - 1)

    def real(self, depth=2):
        if depth <= 0 or self.rng.random() < 0.1:
            return self._leaf(True, depth)
        forms = [self._real_arithmetic, self._library] * 4 + [self._to_real, self._contractible]
        return self.rng.choice(forms + [lambda d: self._choice(self.real, d)])(depth - 1)

    def any(self, depth=2):
        return self.real(depth) if self.rng.random() < 0.4 else self.integer(depth)

    def value(self, scalar, depth=2):
        """One that may be assigned to a `scalar`."""
        if scalar == BOOL:
            return self.any(depth)
        return self.real(depth) if scalar.real and self.rng.random() < 0.9 else self.integer(depth)

    def condition(self, depth=1):
        kind = self.rng.random()
        if kind < 0.2 and depth > 0:
            text = f"({self.condition(depth - 1)} {self.rng.choice(['&&', '||'])} {self.condition(depth - 1)})"
        elif kind < 0.4:
            text = f"(!({self.integer(depth)} & {self.rng.choice([1, 2, 5])}))"
        else:
            text = f"({self.any(depth)} {self.rng.choice(['<', '<=', '>', '>=', '<', '>', '==', '!='])} {self.any(0)})"
        return Expression(text, INT, 0)

    def below(self, limit, depth=0):
        """Text for an integer from zero up to `limit`."""
        return f"({self.rng.choice(['unsigned', 'size_t'])}){self.integer(depth)} % {limit}"

    def _leaf(self, real, depth):
        places = [place for place in self.places if place.scalar.real == real]
        functions = [f for f in self.unit.functions if f.pure and f.result.real == real]
        if depth == 0 and functions and self.rng.random() < 0.12:
            function = self.rng.choice(functions)
            arguments = ", ".join(str(self.value(scalar, -1)) for scalar in function.parameters)
            return Expression(f"{function.name}({arguments})", function.result)
        if depth < 0:
            places = [place for place in places if not place.length]
        if not places or self.rng.random() < 0.2:
            return real_literal(self.rng) if real else integer_literal(self.rng)
        place = self.rng.choice(places)
        return Expression(self.reach(place), place.scalar)

    def reach(self, place):
        return place.text.replace("#", self.below(place.length, -1)) if place.length else place.text

    def _choice(self, kind, depth):
        a, b = kind(depth), kind(depth)
        scalar = common(a.scalar, b.scalar)
        return Expression(f"({self.condition(0)} ? {a} : {b})", scalar, max(a.bound, b.bound) if scalar.signed else 64)

    def _small(self, value, bound):
        if value.bound <= bound:
            return value
        return Expression(f"({value} % {self.rng.randint(2, 1 << bound)})", promoted(value.scalar), bound)

    def _arithmetic(self, depth):
        a, b, operator = self.integer(depth), self.integer(depth), self.rng.choice("+-*")

        def bound():
            return a.bound + b.bound if operator == "*" else max(a.bound, b.bound) + 1

        scalar = common(a.scalar, b.scalar)
        if scalar.signed and bound() >= scalar.magnitude:
            if self.rng.random() < 0.5:
                a = cast(a, unsigned(scalar))
            else:
                a, b = (self._small(operand, scalar.width // 2 - 2) for operand in (a, b))
        scalar = common(a.scalar, b.scalar)
        return Expression(f"({a} {operator} {b})", scalar, bound() if scalar.signed else 64)

    def _bitwise(self, depth):
        a, b = self.integer(depth), self.integer(depth)
        return Expression(f"({a} {self.rng.choice('&|^^')} {b})", common(a.scalar, b.scalar))

    def _division(self, depth):
        a, b = self.integer(depth), self.integer(0)
        divisor = self.rng.choice([f"(({b} & 127) + 1)", f"(({b} | 2) & ~1)", f"({b} > 0 ? {b} : -7)"])
        scalar = common(a.scalar, b.scalar)
        if self.rng.random() < 0.3:
            divisor, scalar = self.rng.choice(["3", "7", "16", "(-5)", "1000"]), promoted(a.scalar)
        return Expression(f"({a} {self.rng.choice('/%')} {divisor})", scalar, a.bound if scalar.signed else 64)

    def _shift(self, depth):
        a, operator = self.integer(depth), self.rng.choice(["<<", ">>"])
        if operator == "<<" and promoted(a.scalar).signed:
            a = cast(a, unsigned(a.scalar))
        scalar = promoted(a.scalar)
        count = self.rng.choice([self.rng.randrange(scalar.width), f"({self.integer(0)} & {scalar.width - 1})"])
        return Expression(f"({a} {operator} {count})", scalar)

    def _unary(self, depth):
        a, operator = self.integer(depth), self.rng.choice(["-", "~", "!", "abs"])
        if operator == "!":
            return Expression(f"(!{self.any(depth)})", INT, 0)
        if operator == "abs":
            return Expression(f"abs({self._small(cast(a, INT), 30)})", INT, 30)
        if operator == "-" and promoted(a.scalar).signed:
            a = self._small(a, promoted(a.scalar).width - 2)
        return Expression(f"({operator}{a})", promoted(a.scalar))

    def _narrowed(self, depth):
        scalar = self.rng.choice([scalar for scalar in VARIABLES if not scalar.real])
        return cast(self.value(scalar, depth), scalar)

    def _from_real(self, depth):
        a, scalar = self.real(min(depth, 1)), self.rng.choice(INTEGERS)
        converted = f"({scalar.name}){a}"
        if self.rng.random() < 0.3:
            converted, scalar = f"{self.rng.choice(['lrintf', 'lroundf', 'lrint', 'lround'])}({a})", LONG
        limit = f"0x1.fffffep{scalar.magnitude - 1}f"
        fits = f"{a} > {'-' + limit if scalar.signed else -1} && {a} < {limit}"
        return Expression(f"({fits} ? {converted} : 1)", promoted(scalar))

    def _without_nan(self, depth):
        """For where the sign or payload of a NaN would show, which is each backend's own."""
        a = self.real(min(depth, 1))
        return Expression(f"({self.rng.choice([f'isnan({a})', f'{a} != {a}'])} ? 1 : {a})", a.scalar)

    def _about_real(self, depth):
        name = self.rng.choice(["isnan", "isinf", "isfinite", "signbit", "weir_float_bits"])
        if name == "weir_float_bits":
            return Expression(f"{name}({self._without_nan(depth)})", UINT)
        return Expression(f"{name}({self._without_nan(depth) if name == 'signbit' else self.real(depth)})", INT)

    def _real_arithmetic(self, depth):
        a, b = self.rng.sample([self.real(depth), self.value(FLOAT, depth)], 2)
        return Expression(f"({a} {self.rng.choice('+-*/')} {b})", common(a.scalar, b.scalar))

    def _contractible(self, depth):
        a, b, c = self.real(depth), self.real(0), self.real(0)
        text = f"({self.rng.choice(['', '-'])}{a} * {b} {self.rng.choice('+-')} {c})"
        return Expression(text, common(common(a.scalar, b.scalar), c.scalar))

    def _to_real(self, depth):
        if self.rng.random() < 0.2:
            return Expression(f"weir_bits_float({self.integer(depth)})", FLOAT)
        return cast(self.any(depth), self.rng.choice([FLOAT, FLOAT, DOUBLE]))

    def _library(self, depth):
        scalar, suffix = self.rng.choice([(FLOAT, "f"), (FLOAT, "f"), (DOUBLE, "")])
        name = self.rng.choice(UNARY_FUNCTIONS + BINARY_FUNCTIONS + ["fma", "ldexp", "copysign"])
        arguments = [self.value(scalar, depth)]
        if name == "ldexp":
            arguments.append(self._small(self.integer(0), self.rng.choice([4, 8, 11, 30])))
        elif name == "copysign":
            arguments.append(self._without_nan(0))
        elif name not in UNARY_FUNCTIONS:
            arguments += [self.value(scalar, 0) for _ in range(2 if name == "fma" else 1)]
        return Expression(f"{name}{suffix}({', '.join(map(str, arguments))})", scalar)
