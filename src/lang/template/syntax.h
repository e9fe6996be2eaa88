/* A parsed template. All of it lives in its arena. Each `at` is a byte of the source, for messages. */
#pragma once

#include "base/dict.h"
#include "lang/template/datum.h"
#include "lang/template/template.h"

/* One for each variable name, so that names compare by address. */
struct symbol {
    const char *name;
    size_t declarations; /* While parsing: how many are in scope. */
};

struct selector {
    const char *name;
    size_t len;
    const struct selector *next;
};

enum operand_kind {
    OPERAND_DOT,
    OPERAND_CONSTANT,
    OPERAND_VARIABLE,
    OPERAND_FUNCTION,
    OPERAND_PIPELINE,
};

struct operand {
    enum operand_kind kind;
    uint32_t at;
    union {
        const struct datum *constant; /* NULL for an integer that is too large, an error once it is used. */
        const struct symbol *variable;
        const struct template_function *function;
        const struct pipeline *pipeline;
    };
    const struct selector *fields; /* .a.b */
    const struct operand *next;
};

/* An operand, with those after it as its arguments. */
struct stage {
    const struct operand *operands;
    const struct stage *next;
};

struct pipeline {
    const struct symbol *variables[2];
    size_t variable_count;
    bool assigns; /* With "=", where ":=" declares. */
    const struct stage *stages;
};

enum statement_kind {
    STATEMENT_TEXT,
    STATEMENT_PRINT,
    STATEMENT_IF,
    STATEMENT_WITH,
    STATEMENT_RANGE,
    STATEMENT_TEMPLATE,
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
};

struct statement {
    enum statement_kind kind;
    uint32_t at;
    const char *text; /* Or a template's name. */
    size_t len;
    const struct pipeline *pipeline;
    const struct statement *body, *otherwise;
    const struct statement *alternative; /* "else if" or "else with", in place of `otherwise`. */
    const struct statement *next;
};

struct definition {
    const struct statement *body;
};

struct template
{
    struct arena arena;
    const char *source;
    size_t len;
    struct dict definitions; /* By name. The whole template has the empty one. */
    struct dict functions;   /* Those that it mentions, by name. */
    const struct symbol *dollar;
};

/* "line 2, column 7: <message>", as ERROR_INVALID. */
void template_error_at(const struct template *template, size_t at, const char *message, struct error *err);
