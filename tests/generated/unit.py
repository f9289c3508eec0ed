"""What one kernel has besides its body: its parameters, and its types, tables and functions at file scope."""

from dataclasses import dataclass

from case import Parameter
from expressions import constant
from scalars import BFLOAT16, DOUBLE, FLOAT, HALF, LONG, STORED, UINT, ULONG, VARIABLES, WORDS, Scalar, awkward_bytes
from statements import Place, Scope, block

INPUT_LENGTH = 61
COUNTERS_EACH = 5
SLOTS = "@slots@"  # replaced once the body has taken all that it needs


@dataclass
class Function:
    name: str
    result: Scalar
    parameters: list
    pointee: Scalar | None  # of a first parameter that it writes through

    @property
    def pure(self):
        return self.pointee is None


class Unit:
    """Each statement that stores has a slot of its own for each item, so no two can race."""

    def __init__(self, rng, names):
        self.rng, self.names = rng, names
        self.lines, self.parameters, self.functions, self.tables = [], [], [], []
        self.items_name = names.inner("items")  # the kernel declares it, above every item's number
        self._interleaved = rng.random() < 0.4
        self._outputs, self._slots, self._setters, self._aliases = {}, {}, {}, {}
        self._record = self._optional = self._counters = None
        self._counter_count = 0
        self.inputs = [self.parameter(self._buffer_macro(), scalar) for scalar in self._input_types()]
        self.values = [self.parameter("VALUE", scalar) for scalar in rng.sample(STORED, 2)]
        for _ in range(rng.randint(0, 2)):
            self._table()

    def _input_types(self):
        return [FLOAT, self.rng.choice(WORDS), *self.rng.sample(STORED + [HALF, BFLOAT16] * 4, 3)]

    def _buffer_macro(self):
        return self.rng.choice(["BUFFER", "RESTRICT_BUFFER"])

    def parameter(self, macro, scalar, written=False, data=None):
        name = self.names.inner("out" if written else "value" if macro == "VALUE" else "in")
        self.parameters.append(Parameter(macro, scalar, name, written, data))
        return self.parameters[-1]

    def size(self, number):
        scalar = self.rng.choice([UINT, ULONG])
        return self.parameter("VALUE", scalar, data=number.to_bytes(scalar.size, "little")).name

    def input_places(self, item=None):
        """Each input at any index, or at the item's."""
        places, index, length = [], item or "#", 0 if item else INPUT_LENGTH
        for buffer in self.inputs:
            if buffer.scalar in (HALF, BFLOAT16):
                text = f"WEIR_LOAD_{'HALF' if buffer.scalar == HALF else 'BFLOAT16'}({buffer.name}, {index})"
                places.append(Place(text, FLOAT, length))
            else:
                places.append(Place(f"{buffer.name}[{index}]", buffer.scalar, length, space="WEIR_GLOBAL const "))
        return places

    def slot(self, item, scalar=None):
        """An output that can take a `scalar`, and the index of the item's element of a new slot in it."""
        if scalar is None:
            scalar = self.rng.choice(STORED + [HALF, BFLOAT16] * 2)
        if scalar not in self._outputs and (scalar not in STORED + [HALF, BFLOAT16] or len(self._outputs) >= 5):
            scalar = FLOAT if scalar.fraction and scalar != DOUBLE else DOUBLE if scalar.real else LONG
        if scalar not in self._outputs:
            self._outputs[scalar] = self.parameter(self._buffer_macro(), scalar, True)
        number = self._slots.get(scalar, 0)
        self._slots[scalar] = number + 1
        index = f"{item} * {SLOTS} + {number}" if self._interleaved else f"{number} * {self.items_name} + {item}"
        return self._outputs[scalar], index

    def optional(self):
        self._optional = self._optional or self.parameter("OPTIONAL_BUFFER", self.rng.choice(STORED))
        return self._optional

    def counters(self):
        """A buffer for atomics, and the start and length of a new range of it."""
        self._counters = self._counters or self.parameter(self._buffer_macro(), self.rng.choice(WORDS), True)
        self._counter_count += COUNTERS_EACH
        return self._counters, self._counter_count - COUNTERS_EACH, COUNTERS_EACH

    def finish(self, source, items):
        """Gives the parameters their data, and returns the source with the number of slots in it."""
        slots = max(self._slots.values(), default=1)
        for p in self.parameters:
            if p.data or (p is self._optional and self.rng.random() < 0.5):
                continue
            if p is self._counters:
                starts = (self.rng.getrandbits(p.scalar.width - 2) for _ in range(self._counter_count))
                p.data = b"".join(start.to_bytes(p.scalar.size, "little") for start in starts)
            elif p.written:
                p.data = awkward_bytes(self.rng, p.scalar, items) * slots
            else:
                p.data = awkward_bytes(self.rng, p.scalar, 1 if p.macro == "VALUE" else max(items, INPUT_LENGTH))
        return source.replace(SLOTS, str(slots))

    def spell(self, scalar):
        """Its name, or sometimes a typedef's."""
        if scalar not in self._aliases and self.rng.random() < 0.15:
            self._aliases[scalar] = self.names.outer("type")
            self.lines.append(f"typedef {scalar.name} {self._aliases[scalar]};")
        return self._aliases.get(scalar, scalar.name)

    def record(self):
        if not self._record:
            fields, members, name = [], [], self.names.outer("record")
            for scalar in self.rng.sample(VARIABLES, self.rng.randint(1, 3)):
                field, length = self.names.inner("field"), self.rng.choice([0, 0, 0, 2])
                fields.append(Place(field + ("[#]" if length else ""), scalar, length))
                members.append(f"{scalar.name} {field}{f'[{length}]' if length else ''};")
            tagged = self.rng.random() < 0.5
            self.lines += (
                block(f"struct {name}", members, "};") if tagged else block("typedef struct", members, f"}} {name};")
            )
            self._record = f"struct {name}" if tagged else name, fields
        return self._record

    def setter(self, scalar):
        """A function that writes through a pointer and does not read through it."""
        if scalar not in self._setters:
            name, to, value = self.names.outer("set"), self.names.inner("to"), self.names.inner("v")
            self.lines.append(
                f"WEIR_FUNCTION void {name}({scalar.name} *{to}, {scalar.name} {value}) {{ *{to} = {value}; }}"
            )
            self._setters[scalar] = name
        return self._setters[scalar]

    def _table(self):
        scalar, name, length = self.rng.choice(STORED), self.names.outer("table"), self.rng.randint(2, 7)
        values = ", ".join(constant(self.rng, scalar) for _ in range(length))
        self.lines.append(f"WEIR_TABLE {scalar.name} {name}[] = {{{values}}};")
        self.tables.append(Place(f"{name}[#]", scalar, length, space="WEIR_CONSTANT const "))

    def add_function(self):
        scalars = self.rng.sample(VARIABLES, self.rng.randint(1, 3))
        pointee = self.rng.choice([None, self.rng.choice(VARIABLES)])
        function = Function(self.names.outer("function"), self.rng.choice(VARIABLES), scalars, pointee)
        places = [Place(self.names.inner("p"), scalar, writable=True) for scalar in scalars]
        declarations = [f"{self.spell(place.scalar)} {place.text}" for place in places]
        if pointee:
            pointer = self.names.inner("p")
            declarations.insert(0, f"{pointee.name} *{pointer}")
            places.append(Place(f"(*{pointer})", pointee, writable=True))
        scope = Scope(self, self.tables + places * 2)
        scope.jumps = [f"return {scope.value(function.result, 1)}"]
        body = scope.statements(self.rng.randint(0, 2), 1) + (scope.assign(places[-1]) if pointee else [])
        body.append(f"return {scope.value(function.result)};")
        self.lines += block(f"WEIR_FUNCTION {function.result.name} {function.name}({', '.join(declarations)})", body)
        self.functions.append(function)
