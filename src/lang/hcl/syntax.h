/* The syntax tree of HCL2, in either its native or its JSON syntax. It lives in an arena. */
#pragma once

#include "lang/hcl/body.h"
#include "lang/hcl/lexer.h"
#include "lang/hcl/term.h"

/* The comments name the children. A chain, such as a + b + c or a.b.c, is one node with many children,
 * so the depth of the tree is bounded by the nesting of the text. */
enum expr_kind {
    EXPR_INVALID, /* Stands for a syntax error that has been reported. */
    EXPR_LITERAL,
    EXPR_NAME,
    EXPR_GROUP,       /* (inner) */
    EXPR_UNARY,       /* operand */
    EXPR_OPERATIONS,  /* operands of one precedence; each but the first has the operator before it */
    EXPR_CONDITIONAL, /* condition, if true, if false */
    EXPR_TUPLE,       /* items */
    EXPR_OBJECT,      /* key, value, key, value... */
    EXPR_CALL,        /* arguments */
    EXPR_FOR_TUPLE,   /* collection, value, optional condition */
    EXPR_FOR_OBJECT,  /* collection, key, value, optional condition */
    EXPR_TRAVERSAL,   /* subject, then steps of the next four kinds */
    EXPR_MEMBER,      /* .name */
    EXPR_INDEX,       /* [key] */
    EXPR_SPLAT,       /* [*] */
    EXPR_DOT_SPLAT,   /* .* */
    EXPR_TEMPLATE,    /* parts, which are expressions or of the next two kinds */
    EXPR_TEMPLATE_IF, /* condition, template, optional template */
    EXPR_TEMPLATE_FOR /* collection, template */
};

struct expr {
    enum expr_kind kind;
    int joined_by; /* Of an operand: the token of the operator before it. */
    struct span span;
    struct expr *first, *next;
    const char *name;     /* Of a name, member or function, or the value's in a `for`. */
    const char *key_name; /* In a `for`, or NULL. */
    union {
        const struct term *literal;
        /* Of a name: the text that stands for it, and its constant steps, if nothing defines it. */
        const char *placeholder;
    };
    bool has_ellipsis; /* On a call's last argument, or a `for` object's value. */
    bool dotted;       /* An index written as .0 */
};

/* A member, or an index that is a literal. */
bool step_is_constant(const struct expr *step);
/* The name in .name or ["name"]. NULL for any other step, or none. */
const char *step_constant_name(const struct expr *step);

struct item_label {
    const char *text;
    struct span span;
    struct item_label *next;
};

/* An attribute if it has a value, and otherwise a block. */
struct item {
    const char *name;
    struct span name_span;
    struct item *next;
    const struct expr *value;

    struct item_label *labels;
    struct item *first;
    bool in_list;    /* JSON wrote it as one of a list of objects. */
    bool incomplete; /* A syntax error lost some of its items. */
};

struct hcl_tokens {
    VEC_OF(struct hcl_token);
};

/* Both give the file as one block, or NULL when errors leave nothing worth evaluating. `tokens`, unless
 * NULL, receives every token, comments too. */
struct item *parse_native(struct arena *arena, const struct source *source, struct hcl_tokens *tokens,
                          struct diagnostics *diagnostics);
/* In HCL1, strings are not templates and no name is special. With `flat`, every member is an attribute. */
struct item *parse_json(struct arena *arena, const struct source *source, enum hcl_version version, bool flat,
                        struct diagnostics *diagnostics);

/* Both take all of the source, and give NULL on an error. */
struct expr *parse_lone_expression(struct arena *arena, const struct source *source,
                                   struct diagnostics *diagnostics);
struct expr *parse_lone_template(struct arena *arena, const struct source *source,
                                 struct diagnostics *diagnostics);

/* HCL1's native syntax has nothing to evaluate, so it needs no tree. */
void parse_hcl1(const struct source *source, struct hcl_body *out, struct diagnostics *diagnostics);
