/* A source's functions, as a tree with fewer kinds of node than clang's, and with what libclang does not give:
 * operators, the parts of a `for`, and the constructs of weir/kernel/outline.h. */
#ifndef CHECK_TREE_H
#define CHECK_TREE_H

#include <clang-c/Index.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum type_kind { OTHER_TYPE, INTEGER, BOOLEAN, FLOATING, POINTER, ARRAY } type_kind;

typedef struct type {
  type_kind kind;
  bool is_signed;
  int64_t size;   /* 0 if it is not known */
  int64_t stride; /* of what a pointer or an array holds */
} type;

typedef struct variable {
  const char *name;
  type type;
  int64_t grain;                /* the size of its smallest scalar */
  size_t index;                 /* in its function */
  const struct variable *outer; /* the last one before it that is still in scope */
  bool is_static, is_private;
} variable;

/* In this order, so that the comparisons that order their operands are a range, within the range of all. */
typedef enum operation {
  NO_OPERATION,
  ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  REMAINDER,
  SHIFT_LEFT,
  SHIFT_RIGHT,
  BIT_AND,
  BIT_OR,
  BIT_XOR,
  LESS,
  GREATER,
  AT_MOST,
  AT_LEAST,
  EQUAL,
  UNEQUAL
} operation;

/* What a loop over items goes through. */
typedef enum items { GRID_ITEMS, GROUP_ITEMS, STRIDED_ITEMS, COLLECTIVE_ITEMS } items;

enum { AXIS_X = 1, ALL_AXES = 7, STRIDED_AXIS = 3 };

/* The children of each are in brackets. Those with a question mark may be NULL. */
typedef enum node_kind {
  NUMBER,   /* an integer, `number` */
  CONSTANT, /* any other, whose bits are `number` */
  VARIABLE,
  MEMBER,      /* [record], at the offset `number` */
  DEREFERENCE, /* [pointer] */
  ADDRESS,     /* [place] */
  CAST,        /* [operand] */
  BINARY,      /* [left, right] */
  NOT,         /* [operand] */
  AND,         /* [left, right] */
  OR,          /* [left, right] */
  CHOICE,      /* [condition, if true, if false?]; also an `if` */
  ASSIGN,      /* [place, operand], with or without an operation; `number` is 1 if it gives the old value */
  CALL,        /* [arguments...], of `callee`, or of a function that is not in the source */
  OPAQUE,      /* [operands...], of anything else */
  BLOCK,       /* [statements...], which gives the value of the last; also a comma */
  DECLARE,     /* [initial value?] */
  LOOP,        /* [condition?, body, step?]; `number` is 1 if the body comes first */
  ONCE,        /* [body], which `break` and `continue` leave */
  SWITCH,      /* [operand, body]; `next_case` is its first case */
  CASE,        /* [statement], for the values from `number` to `last`; `default` has none */
  LABEL,       /* [statement], with the index `number`; `last` is 1 if a goto jumps back to it */
  GOTO,        /* to the label with the index `number`; `last` is 1 if that is back */
  BREAK,
  CONTINUE,
  RETURN,     /* [value?] */
  ITEM_LOOP,  /* [count?, body], over `items` along the axes in the bits of `number` */
  ITEM_INDEX, /* [axis] */
  OWN_INDEX,
  GROUP_INDEX, /* [axis] */
  GROUP_COUNT, /* [axis] */
  GROUP_SIZE,  /* [axis] */
  SCRATCH,
  BARRIER,
  ATOMIC, /* [pointer, operands...] */
} node_kind;

typedef struct node {
  node_kind kind;
  operation operation;
  items items;
  type type;
  CXSourceLocation place;
  int64_t number, last;
  const char *name; /* of what is called */
  const variable *variable;
  struct function *callee;
  struct node *next_case;
  bool has_label;                      /* or case, so that control can enter it in the middle */
  bool has_call;                       /* of a function of the source, or a construct that writes memory */
  bool is_int_in_cxx, may_be_negative; /* for arithmetic on an enum, which is unsigned in C */
  bool has_twins;                      /* its two operands are the same text */
  size_t count;
  struct node **children;
} node;

typedef struct function {
  const char *name;
  CXSourceLocation place;
  node *body;           /* NULL if the source only declares it */
  variable **variables; /* the parameters first */
  size_t variable_count, parameter_count, label_count;
  uint32_t shape[3]; /* of a kernel that has one */
  bool is_kernel, is_running;
  struct function *next;
} function;

/* The user's kernels and WEIR_FUNCTIONs, and what they call. What is wrong on the face of one is refused on the way. */
function *tree_of(CXTranslationUnit unit, const char *include);

#endif
