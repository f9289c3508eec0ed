/* Turns WEIR_KERNEL into the WEIR_DEFINE(name, count, shaped, x, y, z, parameters...) that each backend has. */
#ifndef WEIR_KERNEL_PARAMETERS_H
#define WEIR_KERNEL_PARAMETERS_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_BUFFER(type, name) (weir_buffer, type, name)
#define WEIR_RESTRICT_BUFFER(type, name) (weir_exclusive, type, name)
#define WEIR_OPTIONAL_BUFFER(type, name) (weir_optional, type, name)
#define WEIR_VALUE(type, name) (weir_value, type, name)

#define WEIR_DECLARE_weir_buffer(type, name) WEIR_GLOBAL type *name
#define WEIR_DECLARE_weir_exclusive(type, name) WEIR_GLOBAL type *__restrict name
#define WEIR_DECLARE_weir_optional(type, name) WEIR_GLOBAL type *name
#define WEIR_DECLARE_weir_value(type, name) type name

/* For WEIR_EACH, to go after another parameter or argument. */
#define WEIR_AS_PARAMETER(left, kind, type, name) , __attribute__((__unused__)) WEIR_DECLARE_##kind(type, name)
#define WEIR_AS_ARGUMENT(left, kind, type, name) , name

#define WEIR_KERNEL(...) WEIR_PLAIN(WEIR_COUNT(__VA_ARGS__), __VA_ARGS__, ~)
#define WEIR_SHAPED_KERNEL(name, x, y, ...) WEIR_SHAPED(WEIR_COUNT(__VA_ARGS__), name, x, y, __VA_ARGS__, ~)
#define WEIR_PLAIN(count, name, ...) WEIR_DEFINE(name, count, 0, 0, 0, 0, __VA_ARGS__)
#define WEIR_SHAPED(count, name, x, y, z, ...) WEIR_DEFINE(name, count, 1, x, y, z, __VA_ARGS__)

/* `weir build-kernel` gives a kernel's symbol an ending, so that no name of the backend's own can clash with it. */
#ifdef WEIR_ENDS_SYMBOLS
#define WEIR_SYMBOL(name) name##_weir_
#else
#define WEIR_SYMBOL(name) name
#endif

/* How many arguments follow the first. */
#define WEIR_COUNT(...) WEIR_26TH(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, \
  5, 4, 3, 2, 1, 0, ~)
#define WEIR_26TH(first, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, count, ...) count

/* The macro whose name is `stem` and then the number of its arguments, which is 1, 2 or 3. */
#define WEIR_BY_AXES(stem, ...) WEIR_4TH(__VA_ARGS__, stem##3, stem##2, stem##1, ~)(__VA_ARGS__)
#define WEIR_4TH(x, y, z, chosen, ...) chosen

#define WEIR_SECOND(...) WEIR_SECOND_OF(__VA_ARGS__)
#define WEIR_SECOND_OF(first, second, ...) second

/* Applies a macro to each parameter, with the number of those that are left. */
#define WEIR_OPEN(kind, type, name) kind, type, name
#define WEIR_CALL(m, ...) m(__VA_ARGS__)
#define WEIR_APPLY(m, left, p) WEIR_CALL(m, left, WEIR_OPEN p)
#define WEIR_EACH_0(m, ...)
#define WEIR_EACH_1(m, p, ...) WEIR_APPLY(m, 1, p) WEIR_EACH_0(m, __VA_ARGS__)
#define WEIR_EACH_2(m, p, ...) WEIR_APPLY(m, 2, p) WEIR_EACH_1(m, __VA_ARGS__)
#define WEIR_EACH_3(m, p, ...) WEIR_APPLY(m, 3, p) WEIR_EACH_2(m, __VA_ARGS__)
#define WEIR_EACH_4(m, p, ...) WEIR_APPLY(m, 4, p) WEIR_EACH_3(m, __VA_ARGS__)
#define WEIR_EACH_5(m, p, ...) WEIR_APPLY(m, 5, p) WEIR_EACH_4(m, __VA_ARGS__)
#define WEIR_EACH_6(m, p, ...) WEIR_APPLY(m, 6, p) WEIR_EACH_5(m, __VA_ARGS__)
#define WEIR_EACH_7(m, p, ...) WEIR_APPLY(m, 7, p) WEIR_EACH_6(m, __VA_ARGS__)
#define WEIR_EACH_8(m, p, ...) WEIR_APPLY(m, 8, p) WEIR_EACH_7(m, __VA_ARGS__)
#define WEIR_EACH_9(m, p, ...) WEIR_APPLY(m, 9, p) WEIR_EACH_8(m, __VA_ARGS__)
#define WEIR_EACH_10(m, p, ...) WEIR_APPLY(m, 10, p) WEIR_EACH_9(m, __VA_ARGS__)
#define WEIR_EACH_11(m, p, ...) WEIR_APPLY(m, 11, p) WEIR_EACH_10(m, __VA_ARGS__)
#define WEIR_EACH_12(m, p, ...) WEIR_APPLY(m, 12, p) WEIR_EACH_11(m, __VA_ARGS__)
#define WEIR_EACH_13(m, p, ...) WEIR_APPLY(m, 13, p) WEIR_EACH_12(m, __VA_ARGS__)
#define WEIR_EACH_14(m, p, ...) WEIR_APPLY(m, 14, p) WEIR_EACH_13(m, __VA_ARGS__)
#define WEIR_EACH_15(m, p, ...) WEIR_APPLY(m, 15, p) WEIR_EACH_14(m, __VA_ARGS__)
#define WEIR_EACH_16(m, p, ...) WEIR_APPLY(m, 16, p) WEIR_EACH_15(m, __VA_ARGS__)
#define WEIR_EACH_17(m, p, ...) WEIR_APPLY(m, 17, p) WEIR_EACH_16(m, __VA_ARGS__)
#define WEIR_EACH_18(m, p, ...) WEIR_APPLY(m, 18, p) WEIR_EACH_17(m, __VA_ARGS__)
#define WEIR_EACH_19(m, p, ...) WEIR_APPLY(m, 19, p) WEIR_EACH_18(m, __VA_ARGS__)
#define WEIR_EACH_20(m, p, ...) WEIR_APPLY(m, 20, p) WEIR_EACH_19(m, __VA_ARGS__)
#define WEIR_EACH_21(m, p, ...) WEIR_APPLY(m, 21, p) WEIR_EACH_20(m, __VA_ARGS__)
#define WEIR_EACH_22(m, p, ...) WEIR_APPLY(m, 22, p) WEIR_EACH_21(m, __VA_ARGS__)
#define WEIR_EACH_23(m, p, ...) WEIR_APPLY(m, 23, p) WEIR_EACH_22(m, __VA_ARGS__)
#define WEIR_EACH_24(m, p, ...) WEIR_APPLY(m, 24, p) WEIR_EACH_23(m, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
