"""Ways to make a legal kernel illegal. Each gives one more phase, and marks the lines that a refusal may name."""

from case import MARK
from kernels import BARRIER, GridKernel, GroupKernel
from scalars import UINT
from statements import block

MUTATIONS = []


def mutation(kinds=(GridKernel, GroupKernel), weight=1, undefined=False, axes=(1, 1, 2, 3)):
    def register(function):
        function.kinds, function.undefined, function.axes = kinds, undefined, axes
        MUTATIONS.extend([function] * weight)
        return function

    return register


def marked(*lines):
    return [line + MARK for line in lines]


def show(scope, text):
    return marked(*scope.store(f"(unsigned)({text})", UINT))


def sometimes(scope):
    """True for the second item, and false for the first and third."""
    return f"{scope.item} % {scope.rng.randint(2, 5)} == 1"


def varying(scope):
    return f"(unsigned){scope.item} * {scope.rng.randint(2, 99)} + 100"


def define(kernel, result, parameters, body):
    """A function, for which @ stands in its own body."""
    name = kernel.names.outer("function")
    kernel.unit.lines += marked(f"WEIR_FUNCTION {result} {name}({parameters}) {{ {body.replace('@', name)} }}")
    return name


def any_loop(kernel):
    return kernel.rng.choice([kernel.loop, kernel.loop, getattr(kernel, "strided", kernel.loop)])


# ---- Variables ----


class Outsider:
    """An unsigned that is declared outside the loops, in some kind of storage, and ways to read and write it."""

    def __init__(self, kernel):
        self.kernel, self.rng = kernel, kernel.rng
        v, p, field = (kernel.names.inner("kept") for _ in range(3))
        declaration, self.text, self.sibling = self.rng.choice(
            [
                (f"unsigned {v} = 1;", v, None),
                (f"unsigned {v} = 1;", v, None),
                (f"unsigned {v}[3] = {{1, 2, 3}};", f"{v}[1]", f"{v}[2]"),
                (f"unsigned {v}[2][2] = {{{{1, 2}}, {{3, 4}}}};", f"{v}[1][0]", f"{v}[0][1]"),
                (f"struct {{ unsigned {p}, {field}; }} {v} = {{1, 2}};", f"{v}.{field}", f"{v}.{p}"),
                (
                    f"struct {{ unsigned {field}[2]; }} {v}[2] = {{{{{{1}}}}}};",
                    f"{v}[1].{field}[0]",
                    f"{v}[0].{field}[0]",
                ),
                (f"union {{ unsigned {field}; unsigned char {p}; }} {v} = {{1}};", f"{v}.{field}", f"{v}.{p}"),
                (f"unsigned {v} = 1, *{p} = &{v};", f"(*{p})", None),
                (f"unsigned {v}[2] = {{1, 2}}, *{p} = {v} + 1;", f"{p}[0]", f"{v}[0]"),
                (f"unsigned {v} = 1; struct {{ unsigned *{field}; }} {p} = {{&{v}}};", f"(*{p}.{field})", None),
                (f"unsigned *{p} = (unsigned[]){{1, 2}};", f"{p}[1]", f"{p}[0]"),
            ]
        )
        self.declaration = marked(declaration)

    def lvalue(self):
        kind = self.rng.random()
        if kind < 0.1:
            return f"(*{define(self.kernel, 'unsigned *', 'unsigned *p', 'return p;')}(&{self.text}))"
        if kind < 0.15:
            return f"(*(unsigned *)(uintptr_t)&{self.text})"
        return f"(&{self.text})[0]" if kind < 0.25 else self.text

    def read(self):
        if self.rng.random() < 0.25:
            return f"{define(self.kernel, 'unsigned', 'const unsigned *p', 'return *p;')}(&{self.text})"
        return self.lvalue()

    def write(self, scope):
        kind = self.rng.random()
        if kind < 0.2:
            return (
                f"{define(self.kernel, 'void', 'unsigned *p, unsigned v', '*p = v;')}(&{self.text}, {varying(scope)})"
            )
        if kind < 0.3:
            return f"frexpf({varying(scope)}, (int *)&{self.text})"
        return f"{self.lvalue()} = {varying(scope)}"


@mutation(weight=3)
def accumulated(kernel):
    v = Outsider(kernel)

    def turn(scope):
        if kernel.rng.random() < 0.25:
            return marked(f"{define(kernel, 'void', 'unsigned *p', '*p += 3;')}(&{v.text});") + show(scope, v.read())
        update = kernel.rng.choice(["@++", "--@", f"@ += {varying(scope)}", "@ = @ * 3 + 1"])
        return marked(update.replace("@", v.lvalue()) + ";") + show(scope, v.read())

    if isinstance(kernel, GridKernel):
        return kernel.loop(kernel.scope, turn, before_innermost=v.declaration)
    return v.declaration + kernel.loop(kernel.scope, turn)


@mutation([GridKernel], axes=(2, 3))
def rows_counted(kernel):
    v = Outsider(kernel)
    count = marked(f"{v.lvalue()} += 1;")
    return v.declaration + kernel.loop(kernel.scope, lambda scope: show(scope, v.read()), before_innermost=count)


@mutation(weight=2)
def read_before_written(kernel):
    v = Outsider(kernel)

    def turn(scope):
        other = marked(f"{v.sibling} = 5;") if v.sibling else []
        return other + show(scope, v.read()) + marked(f"{v.write(scope)};")

    return v.declaration + any_loop(kernel)(kernel.scope, turn)


@mutation(weight=6)
def not_always_written(kernel):
    v = Outsider(kernel)

    def turn(scope):
        when, write, k = sometimes(scope), v.write(scope), kernel.names.inner("k")
        forms = [
            f"if ({when}) {write};",
            f"(void)({when} && ({write}, 1));",
            f"(void)(!({when}) || ({write}, 1));",
            f"(void)({when} ? ({write}, 1) : 0);",
            f"for (int {k} = 0; {k} < ({when}); {k}++) {write};",
            f"for (int {k} = 0; {k} < 2; {k}++) {{ if (!({when})) continue; {write}; }}",
            f"while ({when}) {{ {write}; break; }}",
            f"do {{ if (!({when})) break; {write}; }} while (0);",
            f"switch ({scope.item} % 3) {{ case 1: {write}; }}",
            f"switch ({scope.item} % 3) {{ case 1: {write}; default: break; }}",
            f"if (!({when})) goto {k}; {write}; {k}:;",
            f"if ({when}) {write}; else {v.sibling or f'(void){scope.item}'}{' = 7' if v.sibling else ''};",
            f"{{ unsigned {k}; *({when} ? &{v.text} : &{k}) = {varying(scope)}; }}",
            None,
        ]
        form = kernel.rng.choice(forms)
        if form is None:
            function = define(kernel, "void", "unsigned *p, bool c, unsigned v", "if (!c) return; *p = v;")
            form = f"{function}(&{v.text}, {when}, {varying(scope)});"
        return marked(form) + show(scope, v.read())

    return v.declaration + any_loop(kernel)(kernel.scope, turn)


@mutation()
def element_chosen_by_item(kernel):
    v = kernel.names.inner("kept")

    def turn(scope):
        written, read = kernel.rng.choice([("@ % 3", "1"), ("@ % 3", "(@ + 1) % 3"), ("@ % 2", "@ % 3")])
        write = marked(f"{v}[{written.replace('@', scope.item)}] = {varying(scope)};")
        return write + show(scope, f"{v}[{read.replace('@', scope.item)}]")

    return marked(f"unsigned {v}[3] = {{1, 2, 3}};") + kernel.loop(kernel.scope, turn)


@mutation()
def array_partly_filled(kernel):
    v, k = kernel.names.inner("kept"), kernel.names.inner("k")

    def turn(scope):
        head = kernel.rng.choice(
            ["@ = 0; @ < 3; @++", "@ = 1; @ < 4; @++", "@ = 0; @ < 4; @ += 2", "@ = 3; @ > 0; @--"]
        )
        fill = marked(f"for (int {head.replace('@', k)}) {v}[{k}] = {varying(scope)};")
        return fill + show(scope, f"{v}[{scope.item} % 4]") + marked(f"{v}[0] = {v}[1] = {v}[3] = {varying(scope)};")

    return marked(f"unsigned {v}[4] = {{0}};") + kernel.loop(kernel.scope, turn)


@mutation(weight=4)
def read_after_loop(kernel):
    v, copy = Outsider(kernel), kernel.names.inner("kept")
    lines = v.declaration + any_loop(kernel)(kernel.scope, lambda scope: marked(f"{v.write(scope)};"))
    if isinstance(kernel, GroupKernel) and kernel.rng.random() < 0.4:
        lines.append(BARRIER)
    if kernel.rng.random() < 0.5:
        return lines + kernel.loop(kernel.scope, lambda scope: show(scope, v.read()))
    return lines + marked(f"unsigned {copy} = {v.read()};") + kernel.loop(kernel.scope, lambda scope: show(scope, copy))


@mutation()
def read_in_next_round(kernel):
    v, k = Outsider(kernel), kernel.names.inner("k")
    body = kernel.loop(kernel.scope, lambda scope: show(scope, v.read()), 0)
    body += kernel.loop(kernel.scope, lambda scope: marked(f"{v.write(scope)};"), 0)
    return v.declaration + block(f"for (int {k} = 0; {k} < 2; {k}++)", body)


@mutation()
def parameter_changed(kernel):
    if kernel.rng.random() < 0.5:
        name = kernel.unit.size(3)
        return kernel.loop(kernel.scope, lambda scope: show(scope, f"{name}++"))
    name = kernel.unit.parameter("BUFFER", UINT).name
    return kernel.loop(kernel.scope, lambda scope: show(scope, f"*{name}++"))


@mutation([GridKernel])
def index_changed(kernel):
    def turn(scope):
        index = scope.indices[0]
        return marked(kernel.rng.choice([f"{index} += 1;", f"++*(uint64_t *)&{index};"]))

    return kernel.loop(kernel.scope, turn)


@mutation(undefined=True)
def static_variable(kernel):
    v, kind = kernel.names.outer("kept"), kernel.rng.randrange(3)
    if kind == 0:
        kernel.unit.lines += marked(f"{kernel.rng.choice(['', 'static '])}unsigned {v};")
    use = f"{define(kernel, 'unsigned', 'void', 'static unsigned n; return n++;')}()" if kind == 1 else f"{v}++"
    return marked(f"static unsigned {v};") * (kind == 2) + kernel.loop(kernel.scope, lambda scope: show(scope, use))


# ---- Control ----


@mutation(weight=2)
def returned(kernel):
    return kernel.loop(kernel.scope, lambda scope: marked(f"if ({sometimes(scope)}) return;") + scope.store())


@mutation([GroupKernel])
def returned_from_function(kernel):
    head, rank = kernel.local_head()
    function = define(kernel, "unsigned", "WEIR_GROUP_PARAMETER", f"{head} if ({rank} % 3 == 1) return 7; return 1;")
    name = kernel.names.inner("same")
    call = marked(f"unsigned {name} = {function}(WEIR_GROUP_ARGUMENT);")
    return call + kernel.loop(kernel.scope, lambda scope: show(scope, name))


@mutation()
def jumped_out(kernel):
    label = kernel.names.inner("label")
    lines = any_loop(kernel)(
        kernel.scope, lambda scope: marked(f"if ({sometimes(scope)}) goto {label};") + scope.store()
    )
    return lines + marked(f"{label}:;")


@mutation(weight=2)
def broken(kernel):
    return any_loop(kernel)(kernel.scope, lambda scope: marked(f"if ({sometimes(scope)}) break;") + scope.store())


@mutation([GroupKernel], weight=2)
def barrier_inside(kernel):
    def turn(scope):
        barrier = BARRIER
        if kernel.rng.random() < 0.4:
            barrier = f"{define(kernel, 'void', 'WEIR_GROUP_PARAMETER', BARRIER)}(WEIR_GROUP_ARGUMENT);"
        return marked(share(kernel, scope), barrier) + neighbour(kernel, scope)

    return kernel.loop(kernel.scope, turn, 0) + [BARRIER]


@mutation([GroupKernel], weight=2)
def group_operation_inside(kernel):
    def turn(scope):
        macro = f"WEIR_GROUP_{kernel.rng.choice(['SUM', 'MIN', 'MAX'])}"
        if kernel.rng.random() < 0.6:
            return show(scope, f"{macro}({varying(scope)})")
        function = define(kernel, "unsigned", "WEIR_GROUP_PARAMETER, unsigned v", f"return {macro}(v);")
        return show(scope, f"{function}(WEIR_GROUP_ARGUMENT, {varying(scope)})")

    return kernel.loop(kernel.scope, turn)


@mutation(weight=3)
def nested_on_one_axis(kernel):
    def turn(scope):
        v, j = kernel.names.inner("v"), kernel.names.inner("j")
        head = kernel.rng.choice(["WEIR_FOR_X (@, 1000)", "WEIR_FOR_LOCAL (@)", "WEIR_FOR_STRIDED (@, 1000)"])
        total = f"unsigned {v} = 0; {head.replace('@', j)} {v} += {j} + 1;"
        if kernel.rng.random() < 0.6:
            return marked(total) + show(scope, v)
        return show(
            scope, define(kernel, "unsigned", "WEIR_GROUP_PARAMETER", f"{total} return {v};") + "(WEIR_GROUP_ARGUMENT)"
        )

    return kernel.loop(kernel.scope, turn)


@mutation([GridKernel], weight=2, axes=(1, 2))
def axis_without_loop(kernel):
    """The source is legal, but on a GPU the items along the other axis would each do the work again."""
    (kernel.groups if kernel.shaped or kernel.rng.random() < 0.3 else kernel.group_size).append(2)
    buffer, first, _ = kernel.unit.counters()
    return kernel.loop(kernel.scope, lambda _: [f"WEIR_ATOMIC_ADD(&{buffer.name}[{first}], 1);"])


# ---- Memory ----


def share(kernel, scope, offset=None):
    return f"{kernel.scratch}[{scope.rank}] = ({scope.item} + {offset or kernel.rng.randrange(50)}) % 101;"


def neighbour(kernel, scope):
    index = kernel.rng.choice(["(@ + 1) % WEIR_GROUP_ITEMS", "WEIR_GROUP_ITEMS - 1 - @", "0", "@ / 2", "@ ? @ - 1 : 0"])
    return show(scope, f"{kernel.scratch}[{index.replace('@', scope.rank)}]")


def outside(kernel, lines):
    """Of all the loops, or of only the innermost."""
    if isinstance(kernel, GridKernel):
        return kernel.loop(kernel.scope, lambda scope: scope.store(), before_innermost=lines)
    return lines + kernel.loop(kernel.scope, lambda scope: scope.store())


@mutation(weight=2)
def atomic_outside(kernel):
    buffer, first, _ = kernel.unit.counters()
    line = f"WEIR_ATOMIC_ADD(&{buffer.name}[{first}], 1);"
    if kernel.rng.random() < 0.4:
        function = define(kernel, "void", f"WEIR_GLOBAL {buffer.scalar.name} *p", "WEIR_ATOMIC_ADD(p, 1);")
        line = f"{function}({buffer.name} + {first});"
    return outside(kernel, marked(line))


@mutation(weight=2, undefined=True)
def write_outside(kernel):
    buffer, first, _ = kernel.unit.counters()
    line = kernel.rng.choice([f"{buffer.name}[{first}] += 3;", f"++*({buffer.name} + {first});"])
    if kernel.rng.random() < 0.4:
        line = f"{define(kernel, 'void', f'WEIR_GLOBAL {buffer.scalar.name} *p', '*p += 3;')}({buffer.name} + {first});"
    return outside(kernel, marked(line))


@mutation(weight=2, undefined=True)
def one_place_for_all(kernel):
    buffer, first, _ = kernel.unit.counters()

    def turn(scope):
        index = kernel.rng.choice([first, f"{first} + {scope.item} % 2"])
        return marked(f"{buffer.name}[{index}] {kernel.rng.choice(['=', '^='])} {varying(scope)};")

    return kernel.loop(kernel.scope, turn)


@mutation(undefined=True)
def neighbour_in_buffer(kernel):
    name = kernel.unit.parameter("BUFFER", UINT, True).name

    def turn(scope):
        return marked(f"if ({scope.item}) {name}[{scope.item}] += {name}[{scope.item} - 1];")

    return kernel.loop(kernel.scope, turn)


@mutation([GroupKernel], weight=4, undefined=True)
def barrier_missing(kernel):
    def write(offset=None):
        return kernel.loop(kernel.scope, lambda scope: marked(share(kernel, scope, offset)))

    def read():
        return kernel.loop(kernel.scope, lambda scope: neighbour(kernel, scope))

    k = kernel.names.inner("k")
    forms = [
        lambda: write() + read(),
        lambda: write() + [BARRIER] + read() + write(),
        lambda: block(f"for (int {k} = 0; {k} < 3; {k}++)", write(k) + [BARRIER] + read()),
        lambda: write() + [f"if (WEIR_GROUP_ITEMS == 1) {BARRIER}"] + read(),
        lambda: kernel.loop(kernel.scope, lambda scope: marked(share(kernel, scope)) + neighbour(kernel, scope)),
    ]
    return kernel.rng.choice(forms)() + [BARRIER]


@mutation()
def bare_pointer(kernel):
    buffer, p = kernel.unit.inputs[1], kernel.names.inner("p")
    pointer = f"const {buffer.scalar.name} *"

    def turn(scope):
        if kernel.rng.random() < 0.4:
            return show(
                scope, f"{define(kernel, 'unsigned', pointer + 'p', 'return *p;')}({buffer.name} + {scope.item})"
            )
        return marked(f"{pointer}{p} = {kernel.rng.choice(['', f'({pointer})'])}{buffer.name};") + show(
            scope, f"{p}[{scope.item}]"
        )

    return kernel.loop(kernel.scope, turn)


# ---- What C leaves open, or the language leaves out ----


@mutation(weight=3, undefined=True)
def order_of_evaluation(kernel):
    def turn(scope):
        v, a = kernel.names.inner("v"), kernel.names.inner("v")
        step = f"{define(kernel, 'unsigned', 'unsigned *p', 'return *p = *p * 5 + 1;')}(&{v})"
        pair = define(kernel, "unsigned", "unsigned a, unsigned b", "return a * 3 + b;")
        forms = [f"{pair}({step}, {step})", f"{step} - {step}", f"{v} + 2 * {step}", f"{pair}({v}, {step})"]
        forms += [f"{pair}({v}++, {v}++)", f"{v}++ * 3 + {v}", f"({a}[{v} % 2] = {step}, {a}[0])"]
        return marked(f"unsigned {v} = {varying(scope)}, {a}[2] = {{0}};") + show(scope, kernel.rng.choice(forms))

    return kernel.loop(kernel.scope, turn)


@mutation(undefined=True)
def visibly_undefined(kernel):
    def turn(scope):
        v = kernel.names.inner("v")
        text = kernel.rng.choice([f"(unsigned){scope.item} << 32", f"{scope.item} / 0", "INT32_MAX + 1", v, f"{v}_[2]"])
        result = kernel.names.inner("v")
        return marked(f"unsigned {v}, {v}_[2] = {{0}}, {result} = {text};") + show(scope, result)

    return kernel.loop(kernel.scope, turn)


@mutation(weight=2)
def outside_the_language(kernel):
    def turn(scope):
        v, value = kernel.names.inner("v"), varying(scope)
        forms = [
            lambda: (f"long double {v} = {value};", f"({v} + 0x1p-60 != {v})"),
            lambda: (f"struct {{ unsigned low : 3; }} {v}; {v}.low = {value};", f"{v}.low"),
            lambda: (f"unsigned {v}[{scope.item} % 3 + 1]; {v}[0] = {value};", f"sizeof {v}"),
            lambda: (
                f"unsigned (*{v})(unsigned) = {define(kernel, 'unsigned', 'unsigned v', 'return v;')};",
                f"{v}(1)",
            ),
            lambda: ("", f"{define(kernel, 'unsigned', 'unsigned n', 'return n < 2 ? n : @(n - 1) + @(n - 2);')}(9)"),
        ]
        declaration, text = kernel.rng.choice(forms)()
        return marked(declaration) + show(scope, text)

    return kernel.loop(kernel.scope, turn)
