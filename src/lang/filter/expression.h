/* A parsed filter. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "lang/regex.h"

enum expression_kind {
    EXPRESSION_ANY, /* Of `operands`. */
    EXPRESSION_ALL,
    EXPRESSION_EQUAL,
    EXPRESSION_EMPTY,
    EXPRESSION_CONTAINS,
    EXPRESSION_MATCHES
};

struct expression {
    enum expression_kind kind;
    /* For a comparison this applies to each selected value: "!=" holds if any of them differs. */
    bool negated;
    VEC(struct expression) operands;
    struct strlist selector;
    char *literal;
    struct regex *regex;
};

/* Fills a zeroed expression, which the caller clears even on failure. */
int filter_parse(const char *text, struct expression *out, struct error *err);
void filter_expression_clear(struct expression *expression);
