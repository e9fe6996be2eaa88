/* Where a job, group or task may run, and where it would rather. */
#pragma once

#include "base/fields.h"

struct constraint {
    char *attribute; /* LTarget */
    char *value;     /* RTarget */
    char *operand;   /* As written: read it with operator_of. */
};
struct constraints {
    VEC_OF(struct constraint);
};

struct affinity {
    uint64_t unset;
    char *attribute;
    char *value;
    char *operand;
    int64_t weight; /* -100 to 100, never 0. */
};
struct affinities {
    VEC_OF(struct affinity);
};

struct spread_target {
    char *value;
    int64_t percent;
};

struct spread {
    uint64_t unset;
    char *attribute;
    int64_t weight;
    VEC(struct spread_target) targets;
};
struct spreads {
    VEC_OF(struct spread);
};

enum operator_kind {
    OPERATOR_UNKNOWN, /* Never in a valid job. */
    OPERATOR_EQUAL,   /* "=", "==" or "is" */
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_OR_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_OR_EQUAL,
    OPERATOR_REGEXP,
    OPERATOR_VERSION,
    OPERATOR_SEMVER,
    OPERATOR_SET_CONTAINS_ALL, /* Also "set_contains". */
    OPERATOR_SET_CONTAINS_ANY,
    OPERATOR_IS_SET,
    OPERATOR_IS_NOT_SET,
    OPERATOR_DISTINCT_HOSTS,
    OPERATOR_DISTINCT_PROPERTY,
};

enum operator_kind operator_of(const char *operand);
/* The operand that a misspelt one was probably meant to be, or NULL. */
const char *operator_suggest(const char *operand);

extern const struct type type_constraint, type_affinity, type_spread;
