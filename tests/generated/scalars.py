"""C's arithmetic types as the manual fixes them, awkward values of each, and when two results are the same."""

import math
import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Scalar:
    name: str
    width: int
    signed: bool = False
    real: bool = False
    fraction: int = 0  # the stored bits of the significand, for every format that has NaNs

    @property
    def size(self):
        return self.width // 8

    @property
    def magnitude(self):
        """No integer of this type is further from zero than two to this power."""
        return self.width - self.signed


BOOL = Scalar("bool", 1)
INT, UINT = Scalar("int", 32, True), Scalar("unsigned", 32)
LONG, ULONG = Scalar("int64_t", 64, True), Scalar("uint64_t", 64)
FLOAT, DOUBLE = Scalar("float", 32, True, True, 23), Scalar("double", 64, True, True, 52)
HALF, BFLOAT16 = Scalar("uint16_t", 16, fraction=10), Scalar("uint16_t", 16, fraction=7)

SPELLINGS = {
    (8, True): ["char", "signed char", "int8_t"],
    (8, False): ["unsigned char", "uint8_t"],
    (16, True): ["short", "int16_t"],
    (16, False): ["unsigned short", "uint16_t"],
    (32, True): ["int", "int32_t"],
    (32, False): ["unsigned", "uint32_t"],
    (64, True): ["long", "long long", "int64_t", "long long int"],
    (64, False): ["unsigned long", "unsigned long long", "uint64_t", "long unsigned long"],
}
INTEGERS = [Scalar(name, *key) for key, names in SPELLINGS.items() for name in names]
STORED = INTEGERS + [FLOAT] * 9 + [DOUBLE] * 4
VARIABLES = STORED + [BOOL, BOOL, Scalar("size_t", 64), Scalar("intptr_t", 64, True)]
WORDS = [scalar for scalar in INTEGERS if scalar.width >= 32]


def promoted(scalar):
    return INT if scalar.width < 32 else scalar


def unsigned(scalar):
    return ULONG if scalar.width == 64 else UINT


def common(left, right):
    """The usual arithmetic conversions."""
    return max(promoted(left), promoted(right), key=lambda scalar: (scalar.real, scalar.width, not scalar.signed))


def infinity_bits(scalar):
    return (1 << scalar.width - 1) - (1 << scalar.fraction)


def awkward_integer(rng, width):
    edge = (1 << rng.choice([0, 7, 8, 15, 16, 24, 31, 32, 53, 63, rng.randrange(64)])) + rng.randint(-1, 1)
    return rng.choice([rng.randint(-9, 9), rng.randrange(300), edge, -edge, rng.getrandbits(64)]) % (1 << width)


def awkward_real_bits(rng, scalar):
    normal, infinity = 1 << scalar.fraction, infinity_bits(scalar)
    sign, kind = rng.getrandbits(1) << scalar.width - 1, rng.random()
    if kind < 0.2:
        edges = [0, 0, 1, rng.randrange(normal), normal - 1, normal, infinity - 1, infinity]
        return sign | rng.choice([*edges, infinity + normal // 2, infinity + 1])
    if kind < 0.35 or not scalar.real:
        return rng.getrandbits(scalar.width)
    ties = [0.5 - 2**-25, 2**23 - 0.5, 2**24, 2**31, 65504, 65520, 2**-25, 3 * 2**-25, 1 + 2**-11, 1 + 3 * 2**-8]
    value = rng.choice([rng.randrange(20) / 2, rng.random(), math.exp(rng.uniform(-20, 20)), rng.choice(ties)])
    return sign | int.from_bytes(struct.pack("<f" if scalar.width == 32 else "<d", value), "little")


def awkward_bytes(rng, scalar, count):
    def one():
        bits = awkward_real_bits(rng, scalar) if scalar.fraction else awkward_integer(rng, scalar.width)
        return bits.to_bytes(scalar.size, "little")

    return b"".join(rng.choices([one() for _ in range(min(count, 400))], k=count))


def first_difference(scalar, left, right):
    """The index and both bit patterns of the first element that differs, or None. Any NaN equals any NaN."""
    if left == right:
        return None

    def is_nan(bits):
        return scalar.fraction and bits % (1 << scalar.width - 1) > infinity_bits(scalar)

    code = {1: "B", 2: "H", 4: "I", 8: "Q"}[scalar.size]
    for index, (a, b) in enumerate(zip(memoryview(left).cast(code), memoryview(right).cast(code))):
        if a != b and not (is_nan(a) and is_nan(b)):
            return index, a, b
    return None
