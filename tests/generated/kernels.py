"""Random legal kernels. A body is a series of phases, among which a mutation can put its own."""

import math

from case import Case
from expressions import cast
from scalars import DOUBLE, FLOAT, STORED, UINT, ULONG, VARIABLES, WORDS
from statements import Place, Scope, block
from unit import Unit

BARRIER = "WEIR_BARRIER();"
GROUP_SIZES = {
    1: [[1], [2], [7], [32], [33], [64], [100], [256], [257], [300], [512]],
    2: [[3, 5], [8, 8], [1, 9], [16, 2], [17, 19], [5, 1]],
    3: [[2, 3, 5], [4, 4, 4], [1, 1, 6], [7, 7, 7], [9, 1, 2]],
}


def padded(sizes):
    return sizes + [1] * (3 - len(sizes))


def linear(indices, sizes):
    """Text for a position's number, with the first index the fastest."""
    if len(indices) == 1:
        return indices[0]
    return f"({linear(indices[1:], sizes[1:])} * {sizes[0]} + {indices[0]})"


class Kernel:
    """A subclass sets the grid and `items`, and gives `phase` and `loop`."""

    def __init__(self, rng, names, axes, smallest_group):
        self.rng, self.names, self.unit = rng, names, Unit(rng, names)
        for _ in range(rng.randint(0, 2)):
            self.unit.add_function()
        self.axes = rng.choice(axes)
        self.group_size = rng.choice([list(size) for size in GROUP_SIZES[self.axes] if size[0] >= smallest_group])
        self.shaped, self.shared_bytes, self.has_reference = rng.random() < 0.4, 0, True
        self.temporaries, self.prologue = {}, []
        values = [Place(value.name, value.scalar) for value in self.unit.values]
        self.scope = Scope(self.unit, values + self.unit.tables + self.unit.input_places())

    def turn(self, scope, item, places, first, count):
        """The body of a loop over items: what `first` gives for its scope, then `count` random statements."""
        name = self.names.inner("id")
        places = [*places, Place(name, ULONG), *self.unit.input_places(name) * 2]
        scope = scope.inner(*places, item=name, jumps=["continue"], temporaries=self.temporaries)
        lines = [f"size_t {name} = {item};", *(first(scope) if first else [])]
        start = len(scope.places)
        return lines + scope.statements(count) + scope.show(scope.places[start:])

    def flat(self, scope):
        """A loop of nothing but stores, with each input read at the item's own element, which a compiler vectorises."""
        scope = scope.inner()
        scope.places = [place for place in scope.places if not place.length]
        return self.loop(
            scope, lambda scope: [line for _ in range(self.rng.randint(1, 3)) for line in scope.store()], 0
        )

    def uniform(self, scope):
        """Declares a variable that is the same for all items of a group."""
        scalar, name = self.rng.choice(VARIABLES), self.names.inner("same")
        line = f"{self.rng.choice(['', 'const '])}{scalar.name} {name} = {scope.value(scalar)};"
        scope.places.append(Place(name, scalar))
        return [line]

    def repeated(self, scope, depth):
        """Phases under a loop or a condition that is the same for all items of a group."""
        if self.rng.random() < 0.3:
            return block(f"if ({scope.condition()})", self.phase(scope.inner(), depth - 1))
        k, changing = self.names.inner("k"), Place(self.names.inner("same"), self.rng.choice(VARIABLES))
        lines = [f"{changing.scalar.name} {changing.text} = {scope.value(changing.scalar, 1)};"]
        count = self.rng.choice([2, 3, f"1 + {scope.below(3)}", scope.below(4)])
        scope.places.append(changing)
        scope = scope.inner(Place(k, UINT))
        body = self.phase(scope, depth - 1)
        if self.rng.random() < 0.4:
            body.append(f"if ({scope.condition()}) {self.rng.choice(['break', 'continue'])};")
        return lines + block(f"for (unsigned {k} = 0; {k} < {count}; {k}++)", body + scope.assign(changing))

    def enclose(self, lines):
        return lines

    def case(self, label, mutation=None):
        count = self.rng.randint(0, 1) if mutation else self.rng.randint(*self.PHASES)
        phases = [lambda: self.phase(self.scope, 1)] * count
        if mutation:
            phases.insert(self.rng.randint(0, count), lambda: mutation(self))
        body = self.enclose([line for phase in phases for line in phase()])
        temporaries = [f"{type_name} {name}{suffix};" for name, (type_name, suffix) in self.temporaries.items()]
        name, parameters, shape = self.names.outer("kernel"), self.unit.parameters, padded(self.group_size)
        self.rng.shuffle(parameters)
        head = f"WEIR_SHAPED_KERNEL({name}, {', '.join(map(str, shape))}" if self.shaped else f"WEIR_KERNEL({name}"
        head += "".join(f",\n    {parameter.declaration()}" for parameter in parameters) + ")"
        lines = self.unit.lines + block(head, temporaries + self.prologue + body)
        return Case(
            label=label,
            name=name,
            source=self.unit.finish("\n".join(lines) + "\n", self.items),
            parameters=parameters,
            groups=padded(self.groups),
            group_size=shape,
            shared_bytes=self.shared_bytes,
            has_reference=self.has_reference,
            mutation=mutation and mutation.__name__,
            undefined=bool(mutation and mutation.undefined),
        )


class GridKernel(Kernel):
    """Its items do not cooperate: WEIR_FOR_X, _Y and _Z."""

    PHASES = 1, 2

    def __init__(self, rng, names, axes=(1, 1, 2, 3), smallest_group=1):
        super().__init__(rng, names, axes, smallest_group)
        self.groups = [rng.randint(1, 3 if self.axes == 1 else 2) for _ in self.group_size]
        spans = [groups * size for groups, size in zip(self.groups, self.group_size)]
        counts = [span - rng.randint(0, span // 3) for span in spans]
        self.counts, self.items = [self.unit.size(count) for count in counts], math.prod(counts)
        self.prologue.append(f"size_t {self.unit.items_name} = (size_t){' * '.join(self.counts)};")
        self.prologue += self.uniform(self.scope)

    def loop(self, scope, first=None, count=1, before_innermost=()):
        indices, scope, heads = [self.names.inner("i") for _ in self.counts], scope.inner(), []
        order = (
            list(reversed(range(self.axes)))
            if self.rng.random() < 0.7
            else self.rng.sample(range(self.axes), self.axes)
        )
        for axis in order:
            scope.places.append(Place(indices[axis], ULONG))
            between = self.uniform(scope) if axis != order[-1] and self.rng.random() < 0.5 else []
            heads.append((f"WEIR_FOR_{'XYZ'[axis]} ({indices[axis]}, {self.counts[axis]})", between))
        lines = self.turn(scope.inner(indices=indices), linear(indices, self.counts), [], first, count)
        lines = [*before_innermost, *block(heads.pop()[0], lines)]
        for head, between in reversed(heads):
            lines = block(head, between + lines)
        return lines

    def phase(self, scope, depth):
        if depth > 0 and self.rng.random() < 0.15:
            return self.repeated(scope, depth)
        return self.loop(scope, Scope.store, self.rng.randint(3, 6)) + self.flat(scope) + self.flat(scope)


class GroupKernel(Kernel):
    """Its items cooperate. Every phase leaves scratch memory free for the next."""

    PHASES = 2, 4

    def __init__(self, rng, names, axes=(1, 1, 2, 3), smallest_group=1):
        super().__init__(rng, names, axes, smallest_group)
        self.groups = [rng.randint(1, 2) for _ in range(rng.choice([1, 1, 2, 3]))]
        group_items = math.prod(self.group_size)
        width = rng.choice([1, group_items, rng.randint(1, 2 * group_items + 9)])
        self.width, self.items = self.unit.size(width), math.prod(self.groups) * (group_items + width)
        self.position = [names.inner("g") for _ in self.groups]
        counts = [f"WEIR_GROUPS({axis})" for axis in range(len(self.groups))]
        self.group = linear(self.position, counts)
        self.scratch, self.shared = names.inner("scratch"), rng.choice(STORED + WORDS)
        self.shared_bytes = group_items * self.shared.size
        self.prologue += [
            f"size_t {self.unit.items_name} = ((size_t)WEIR_GROUP_ITEMS + {self.width}) * {' * '.join(counts)};",
            f"WEIR_LOCAL {self.shared.name} *{self.scratch} = WEIR_SCRATCH({self.shared.name});",
        ]
        sizes = [f"((uint64_t){text})" for text in ("WEIR_GROUP_ITEMS", f"WEIR_GROUP_SIZE({rng.randrange(3)})")]
        self.scope.places += [Place(text, ULONG) for text in self.position + sizes]
        self.privates = []
        for scalar in rng.sample(VARIABLES, 2):
            name, length = names.inner("mine"), rng.choice([0, 0, 3])
            self.prologue.append(f"WEIR_PRIVATE({scalar.name}, {name}){f'[{length}]' if length else ''};")
            self.privates.append(Place(f"WEIR_OWN({name}){'[#]' if length else ''}", scalar, length, True))
        self.start = self.loop(self.scope, self._initialise, 0, privates=False)

    def _initialise(self, scope):
        elements = [(p.text.replace("#", str(k)), p.scalar) for p in self.privates for k in range(p.length or 1)]
        return [f"{text} = {scope.value(scalar, 1)};" for text, scalar in elements]

    def enclose(self, lines):
        end = self.loop(self.scope, lambda scope: scope.show(self.privates), 0)
        return block(f"WEIR_FOR_GROUP ({', '.join(self.position)})", self.start + lines + end)

    def local_head(self):
        """The head of a loop over the group's items, and text for an item's number in the group."""
        indices = [self.names.inner("t") for _ in self.group_size]
        sizes = [f"WEIR_GROUP_SIZE({axis})" for axis in range(self.axes)]
        return f"WEIR_FOR_LOCAL ({', '.join(indices)})", linear(indices, sizes)

    def loop(self, scope, first=None, count=1, privates=True):
        head, rank = self.local_head()
        places = [Place(rank, ULONG)] + (self.privates * 2 if privates else [])
        return block(
            head, self.turn(scope.inner(rank=rank), f"{self.group} * WEIR_GROUP_ITEMS + {rank}", places, first, count)
        )

    def strided(self, scope, first=None, count=1):
        j = self.names.inner("j")
        body = self.turn(
            scope, f"{self.group} * {self.width} + {j}", [Place(j, ULONG), *self.privates * 2], first, count
        )
        return block(f"WEIR_FOR_STRIDED ({j}, {self.width})", body)

    def phase(self, scope, depth):
        forms = [self._work, self._work, self._exchange, self._exchange, self._tree, self._combine, self._combine]
        forms += [self._in_function, self._row_function, self.flat] + [self._histogram] * 2 * (self.shared in WORDS)
        if depth > 0:
            forms += [lambda scope: self.repeated(scope, depth)] * 3
        return self.rng.choice(forms)(scope)

    def _update(self, scope):
        return scope.assign(self.rng.choice(self.privates))

    def _work(self, scope):
        loop = self.rng.choice([self.loop, self.strided])
        return self.uniform(scope) + loop(scope, self._update, self.rng.randint(1, 3))

    def publish(self, scope):
        return [f"{self.scratch}[{scope.rank}] = {scope.value(self.shared)};"]

    def _consume(self, scope):
        shared = Place(f"{self.scratch}[#]", self.shared, "WEIR_GROUP_ITEMS", space="WEIR_LOCAL const ")
        loop = self.rng.choice([self.loop, self.loop, self.strided])
        return [*loop(scope.inner(*[shared] * 6), lambda s: s.show([shared]) + self._update(s)), BARRIER]

    def _exchange(self, scope):
        lines = [*self.loop(scope, self.publish), BARRIER]
        if self.rng.random() < 0.4:
            name = self.names.inner("same")
            lines.append(f"{self.shared.name} {name} = {self.scratch}[{scope.below('WEIR_GROUP_ITEMS')}];")
            scope.places.append(Place(name, self.shared))
        return lines + self._consume(scope)

    def _tree(self, scope):
        (head, t), step = self.local_head(), self.names.inner("k")
        update = f"{self.scratch}[{t}] {'+' if self.shared.real else '^'}= {self.scratch}[{t} + {step}];"
        level = [*block(head, [f"if ({t} < {step} && {t} + {step} < WEIR_GROUP_ITEMS) {update}"]), BARRIER]
        tree = block(f"for (size_t {step} = 256; {step} > 0; {step} /= 2)", level)
        return [*self.loop(scope, self.publish, 0), BARRIER, *tree, *self._consume(scope)]

    def _histogram(self, scope):
        operation = self.rng.choice(["MIN", "MAX", "AND", "OR", "XOR"] + ["ADD"] * 3 * (not self.shared.signed))

        def count(scope):
            return scope.atomic(operation, f"{self.scratch} + {scope.below('WEIR_GROUP_ITEMS')}", self.shared)

        counting = self.rng.choice([self.loop, self.strided])(scope, count, 0)
        return [*self.loop(scope, self.publish, 0), BARRIER, *counting, BARRIER, *self._consume(scope)]

    def _operand(self, scope):
        """A group operation, and a new private variable that it can take: its type, name and first lines."""
        operation = self.rng.choice(["SUM", "SUM", "MIN", "MAX", "SCAN", "SCAN"])
        scalar, name = self.rng.choice(WORDS + [FLOAT] * 6 + [DOUBLE] * 2), self.names.inner("mine")
        adds, rounds = operation in ("SUM", "SCAN"), scalar.real and self.rng.random() < 0.5
        self.has_reference &= not (adds and rounds)

        def fill(scope):
            value = scope.value(scalar)
            if adds and rounds:
                value = f"fabs({value}) < 1e6 ? {value} : 0.1f"
            elif adds and scalar.signed:
                value = f"{cast(scope.integer(), WORDS[0])} % 1000"
            return [f"WEIR_OWN({name}) = {value};"]

        return operation, scalar, name, [f"WEIR_PRIVATE({scalar.name}, {name});", *self.loop(scope, fill, 0)]

    def _outcome(self, scope, scalar, name, value):
        result = Place(self.names.inner("same"), scalar)
        scope.places.append(result)
        places = [result, Place(f"WEIR_OWN({name})", scalar)] if name else [result]
        shown = self.loop(scope, lambda scope: scope.show(places), 0)
        return [f"{scalar.name} {result.text} = {value};", *shown]

    def _combine(self, scope):
        operation, scalar, name, lines = self._operand(scope)
        value = f"WEIR_OWN({name})" + (self.rng.choice(["", " / 2"]) if operation != "SCAN" else "")
        return lines + self._outcome(scope, scalar, name, f"WEIR_GROUP_{operation}({value})")

    def _in_function(self, scope):
        operation, scalar, name, lines = self._operand(scope)
        function, theirs, (head, t) = self.names.outer("function"), self.names.inner("mine"), self.local_head()
        condition = Scope(self.unit, [Place(t, ULONG), Place(f"WEIR_OWN({theirs})", scalar)]).condition()
        parameters = f"WEIR_GROUP_PARAMETER, WEIR_PRIVATE_PARAMETER({scalar.name}, {theirs})"
        self.unit.lines += block(
            f"WEIR_FUNCTION {scalar.name} {function}({parameters})",
            [
                f"{head} if ({condition}) WEIR_OWN({theirs}) = {t};",
                f"return WEIR_GROUP_{operation}(WEIR_OWN({theirs}));",
            ],
        )
        return lines + self._outcome(
            scope, scalar, name, f"{function}(WEIR_GROUP_ARGUMENT, WEIR_PRIVATE_ARGUMENT({name}))"
        )

    def _row_function(self, scope):
        """A function with a private variable of its own, that walks a buffer and combines what its items found."""
        function, buffer = self.names.outer("function"), self.unit.inputs[1]
        row, width, j, mine = (self.names.inner("p") for _ in range(4))
        scalar, (head, t) = self.rng.choice([UINT, ULONG]), self.local_head()
        value = Scope(self.unit, [Place(f"{row}[{j}]", buffer.scalar), Place(f"WEIR_OWN({mine})", scalar)]).integer()
        body = [
            f"WEIR_PRIVATE({scalar.name}, {mine});",
            f"{head} WEIR_OWN({mine}) = {t};",
            f"WEIR_FOR_STRIDED ({j}, {width}) WEIR_OWN({mine}) ^= {value};",
            f"return WEIR_GROUP_{self.rng.choice(['SUM', 'MIN', 'MAX'])}(WEIR_OWN({mine}));",
        ]
        parameters = f"WEIR_GROUP_PARAMETER, WEIR_GLOBAL const {buffer.scalar.name} *{row}, size_t {width}"
        self.unit.lines += block(f"WEIR_FUNCTION {scalar.name} {function}({parameters})", body)
        call = f"{function}(WEIR_GROUP_ARGUMENT, {buffer.name} + {self.group} * {self.width}, {self.width})"
        return self._outcome(scope, scalar, None, call)
