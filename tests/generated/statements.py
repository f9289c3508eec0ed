"""Random statements for an item's turn or a function's body. Each generator gives a list of lines."""

import copy
from dataclasses import dataclass

from expressions import Expressions, cast
from scalars import BFLOAT16, BOOL, DOUBLE, FLOAT, HALF, INT, UINT, VARIABLES, WORDS, Scalar, unsigned


@dataclass
class Place:
    text: str  # with # for the index, if it has a length
    scalar: Scalar
    length: int | str = 0
    writable: bool = False
    space: str = ""  # what a pointer to it begins with
    addressable: bool = True


def block(head, lines, tail="}"):
    return [f"{head} {{".lstrip(), *("  " + line for line in lines), tail]


class Scope(Expressions):
    """What may be read, written and jumped to at one point of a kernel."""

    def __init__(self, unit, places):
        self.unit, self.rng, self.places = unit, unit.rng, list(places)
        self.item = None  # in an item's turn, text for a number that no other item has
        self.jumps = []
        self.temporaries = None  # if there is an outside of the loops to declare them in
        self.busy = set()  # those of them that hold a value here

    def inner(self, *places, **changes):
        scope = copy.copy(self)
        scope.places, scope.busy = self.places + list(places), set(self.busy)
        vars(scope).update(changes)
        return scope

    def statements(self, count, depth=2):
        forms = [self._scalar, self._assignment] * 3
        forms += [self._array, self._record, self._pointer, self._call, self._split]
        if self.item:
            forms += [self.store] * 5 + [self._atomic, self._optional]
        if self.jumps:
            forms += [self._jump]
        if depth > 0:
            nested = [self._if, self._if, self._for, self._while, self._switch, self._goto]
            forms += [lambda form=form: form(depth - 1) for form in nested]
        return [line for _ in range(count) for line in self.rng.choice(forms)()]

    def body(self, depth):
        """Statements whose effects can be seen."""
        first = len(self.places)
        lines = self.statements(self.rng.randint(1, 2), depth)
        return lines + (self.show(self.places[first:]) if self.item else self._assignment())

    def show(self, places):
        return [line for place in places[-5:] for line in self.store(self.reach(place), place.scalar)]

    def store(self, value=None, scalar=None):
        buffer, index = self.unit.slot(self.item, scalar)
        value = value or self.value(FLOAT if buffer.scalar.fraction else buffer.scalar, self.rng.randint(2, 3))
        if buffer.scalar in (HALF, BFLOAT16):
            return [f"WEIR_STORE_{'HALF' if buffer.scalar == HALF else 'BFLOAT16'}({buffer.name}, {index}, {value});"]
        target = self.rng.choice([f"{buffer.name}[{index}]"] * 4 + [f"*({buffer.name} + {index})"])
        mixes = not buffer.scalar.real and self.rng.random() < 0.3
        return [f"{target} {'^=' if mixes else '='} {value};"]

    def _declare(self, type_name, suffix=""):
        """A new variable's name, and its declaration unless that stands outside the loops over items."""
        if self.temporaries is None or self.rng.random() < 0.55:
            name = self.unit.names.inner("v")
            return name, f"{type_name} {name}{suffix}"
        free = [n for n, shape in self.temporaries.items() if shape == (type_name, suffix) and n not in self.busy]
        name = free[0] if free else self.unit.names.inner("tmp")
        self.temporaries[name] = type_name, suffix
        self.busy.add(name)
        return name, None

    def _scalar(self):
        scalar = self.rng.choice(VARIABLES)
        name, declaration = self._declare(self.unit.spell(scalar))
        lines, kind = [f"{declaration};"] if declaration else [], self.rng.random()
        if kind < 0.6:
            lines = [f"{declaration or name} = {self.value(scalar)};"]
        elif kind < 0.8:
            lines += [f"if ({self.condition()}) {name} = {self.value(scalar)};", f"else {name} = {self.value(scalar)};"]
        else:
            lines += [f"{self.unit.setter(scalar)}(&{name}, {self.value(scalar)});"]
        self.places.append(Place(name, scalar, writable=True))
        return lines

    def _array(self):
        scalar, length = self.rng.choice(VARIABLES), self.rng.randint(2, 4)
        name, declaration = self._declare(scalar.name, f"[{length}]")
        lines, kind = [f"{declaration};"] if declaration else [], self.rng.random()
        if declaration and kind < 0.4:
            values = (cast(self.value(scalar, 1), scalar).text for _ in range(self.rng.randint(1, length)))
            lines = [f"{declaration} = {{{', '.join(values)}}};"]
        elif kind < 0.7:
            lines += [f"{name}[{index}] = {self.value(scalar, 1)};" for index in range(length)]
        else:
            k, counter = self._declare("int")
            value = self.inner(Place(k, INT)).value(scalar)
            lines += [f"for ({counter or k} = 0; {k} < {length}; {k}++) {name}[{k}] = {value};"]
        self.places.append(Place(f"{name}[#]", scalar, length, True))
        return lines

    def _record(self):
        type_name, fields = self.unit.record()
        name, declaration = self._declare(type_name)
        lines = [f"{declaration};"] if declaration else []
        for field in fields:
            for index in range(field.length or 1):
                lines.append(f"{name}.{field.text.replace('#', str(index))} = {self.value(field.scalar, 1)};")
        if self.rng.random() < 0.4:
            original, (name, declaration) = name, self._declare(type_name)
            lines.append(f"{declaration or name} = {original};")
        self.places += [Place(f"{name}.{field.text}", field.scalar, field.length, True) for field in fields]
        return lines

    def _pointer(self):
        places = [place for place in self.places if place.addressable and (place.writable or place.space)]
        if not places:
            return self._scalar()
        place = self.rng.choice(places)
        other = self.rng.choice([p for p in places if (p.scalar, p.space) == (place.scalar, place.space)])
        name, declaration = self._declare(f"{place.space}{place.scalar.name} *")
        target = f"&{self.reach(place)}"
        if other is not place:
            target = f"{self.condition(0)} ? {target} : &{self.reach(other)}"
        self.places.append(Place(f"(*{name})", place.scalar, 0, place.writable, place.space))
        return [f"{declaration or name} = {target};"]

    def _assignment(self):
        places = [place for place in self.places if place.writable]
        return self.assign(self.rng.choice(places)) if places else self._scalar()

    def assign(self, place):
        target, scalar = self.reach(place), place.scalar
        if scalar == BOOL or self.rng.random() < 0.35:
            return [f"{target} = {self.value(scalar)};"]
        if scalar.real:
            return [f"{target} {self.rng.choice('+-*/')}= {self.value(scalar)};"]
        forms = [f"{target} ^= {self.integer()};", f"{target} >>= {self.below(scalar.width)};"]
        if scalar.width < 32 or not scalar.signed:
            forms += [f"{target} {self.rng.choice('+-*')}= {cast(self.integer(), unsigned(scalar))};"] * 2
            forms += [self.rng.choice([f"{target}++;", f"--{target};"])]
        return [self.rng.choice(forms)]

    def _call(self):
        """Of a function that writes through a pointer to a variable."""
        functions = [function for function in self.unit.functions if not function.pure]
        if not functions:
            return self._scalar()
        function, lines = self.rng.choice(functions), []
        scalar = function.pointee
        places = [p for p in self.places if p.scalar == scalar and p.writable and p.addressable]
        if not places:
            name, declaration = self._declare(scalar.name)
            lines, places = [f"{declaration or name} = {self.value(scalar)};"], [Place(name, scalar, writable=True)]
            self.places += places
        arguments = [f"&{self.reach(self.rng.choice(places))}", *(self.value(s, 1).text for s in function.parameters)]
        name, declaration = self._declare(function.result.name)
        self.places.append(Place(name, function.result, writable=True))
        return lines + [f"{declaration or name} = {function.name}({', '.join(arguments)});"]

    def _split(self):
        scalar, suffix = self.rng.choice([(FLOAT, "f"), (FLOAT, "f"), (DOUBLE, "")])
        function, other = self.rng.choice([("frexp", INT), ("modf", scalar)])
        (part, part_declaration), (name, declaration) = self._declare(other.name), self._declare(scalar.name)
        lines = [f"{part_declaration};"] if part_declaration else []
        lines.append(f"{declaration or name} = {function}{suffix}({self.real(1)}, &{part});")
        self.places += [Place(part, other, writable=True), Place(name, scalar, writable=True)]
        return lines

    def _optional(self):
        buffer = self.unit.optional()
        present = self.rng.choice([buffer.name, f"{buffer.name} != NULL"])
        return self.store(f"{present} ? {buffer.name}[{self.item}] : {self.value(buffer.scalar, 1)}", buffer.scalar)

    def atomic(self, operation, pointer, scalar):
        """One whose order among others of the same operation does not show."""
        value = cast(self.integer(), scalar)
        if operation == "ADD" and scalar.signed:
            value = f"{value} % 100"
        if operation != "COMPARE_EXCHANGE":
            return [f"WEIR_ATOMIC_{operation}({pointer}, {value});"]
        old, seen, mask = (self.unit.names.inner("v") for _ in range(3))
        attempt = f"({seen} = WEIR_ATOMIC_COMPARE_EXCHANGE({pointer}, {old}, {old} ^ {mask}))"
        return [f"{scalar.name} {old} = 0, {seen}, {mask} = {value};", f"while ({attempt} != {old}) {old} = {seen};"]

    def _atomic(self):
        operation = self.rng.choice(["ADD", "MIN", "MAX", "AND", "OR", "XOR", "COMPARE_EXCHANGE", "EXCHANGE"])
        if operation == "EXCHANGE":
            buffer, index = self.unit.slot(self.item, self.rng.choice(WORDS))
            if buffer.scalar not in WORDS:
                return self.store()
            name = self.unit.names.inner("v")
            line = f"{buffer.scalar.name} {name} = WEIR_ATOMIC_EXCHANGE(&{buffer.name}[{index}], {self.integer()});"
            self.places.append(Place(name, buffer.scalar))
            return [line]
        buffer, first, count = self.unit.counters()
        return self.atomic(operation, f"&{buffer.name}[{first} + {self.below(count)}]", buffer.scalar)

    def _jump(self):
        return [f"if ({self.condition()} && {self.condition(0)}) {self.rng.choice(self.jumps)};"]

    def _if(self, depth):
        lines = block(f"if ({self.condition()})", self.inner().body(depth))
        return lines + (block("else", self.inner().body(depth)) if self.rng.random() < 0.5 else [])

    def _loop_scope(self, counter, scalar):
        jumps = [jump for jump in self.jumps if jump not in ("break", "continue")] + ["break", "continue"]
        return self.inner(Place(counter, scalar), jumps=jumps)

    def _for(self, depth):
        scalar, scope = self.rng.choice(WORDS), self.inner()
        k, declaration = scope._declare(scalar.name)
        count = self.rng.choice([self.rng.randint(1, 5), self.below(6)])
        return block(f"for ({declaration or k} = 0; {k} < {count}; {k}++)", scope._loop_scope(k, scalar).body(depth))

    def _while(self, depth):
        k, declaration = self._declare("unsigned")
        start, body = f"{declaration or k} = {self.below(20)};", self._loop_scope(k, UINT).body(depth)
        if self.rng.random() < 0.5:
            return [start, *block(f"while ({k} /= 2)", body)]
        return [start, *block("do", body, f"}} while ({k} >>= 2);")]

    def _switch(self, depth):
        labels = [f"case {number}:" for number in self.rng.sample(range(4), 2)] + ["default:"]
        lines = []
        for label in self.rng.sample(labels, self.rng.randint(2, 3)):
            body = self.inner(jumps=self.jumps + ["break"]).body(depth)
            lines += block(label, body, self.rng.choice(["} break;", "} break;", "}"]))
        return block(f"switch ({self.below(4, 1)})", lines)

    def _goto(self, depth):
        """Forwards, and within the turn."""
        label, condition = self.unit.names.inner("label"), self.condition()
        body = self.inner(jumps=self.jumps + [f"goto {label}"]).body(depth)
        return [f"if ({condition}) goto {label};", *block("", body), f"{label}:;"]
