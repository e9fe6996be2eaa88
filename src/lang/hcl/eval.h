/* Evaluates HCL2 expressions, within a budget of steps and memory. A function that gives NULL or false
 * has reported why, unless errors are being swallowed. */
#pragma once

#include "base/dict.h"
#include "lang/hcl/convert.h"
#include "lang/hcl/hcl.h"
#include "lang/hcl/syntax.h"

enum {
    BYTES_PER_STEP = 8,
};

/* A name that a `for` or a dynamic block defines. */
struct binding {
    const char *name;
    const struct term *value;
    const struct binding *outer;
};

/* A variable or a local. */
struct definition {
    const char *name;
    const struct item *item;
    const struct term *value; /* NULL until it is known, and after an error. */
    const struct term *type;  /* Of a variable. */
    bool visited, settled;
};

struct definitions {
    struct dict by_name;
    VEC(struct definition *) in_order;
};

/* What a name that nothing defines stands for. */
enum unknown_names {
    UNKNOWN_NAMES_KEPT,    /* Its own text, for the node to fill in. */
    UNKNOWN_NAMES_REFUSED, /* An error, as is any call: only constants may be here. */
    UNKNOWN_NAMES_LOOKED_UP,
};

struct eval {
    struct arena arena;
    struct diagnostics *diagnostics;
    const struct hcl_host *host;
    enum unknown_names unknown_names;
    hcl_lookup *lookup;
    void *lookup_context;
    struct definitions variables, locals;
    bool declarations_lost; /* To a syntax error, so a missing one is no news. */
    const struct binding *bindings;

    size_t steps;
    size_t bytes_outside; /* Memory that results take beyond the arena. */
    unsigned swallowing;  /* Inside try(), can(), or the side of a conditional that is not taken. */
    bool exhausted;       /* A limit was reached and reported. Everything fails from then on. */
};

void eval_clear(struct eval *eval);

const struct term *eval_expr(struct eval *eval, const struct expr *expr);
/* Reports no error but a reached limit. */
const struct term *eval_quietly(struct eval *eval, const struct expr *expr);
/* Evaluates and converts to a bool, number or string that is not null. `role` names it in errors. */
const struct term *eval_as(struct eval *eval, const struct expr *expr, enum term_kind kind, const char *role);
/* A name, or a traversal. */
const struct term *eval_reference(struct eval *eval, const struct expr *expr);
const struct term *eval_call(struct eval *eval, const struct expr *expr);
/* Reads a type constraint such as list(string). */
const struct term *eval_type(struct eval *eval, const struct expr *expr);

/* The key that `for` and `dynamic` give an item of a collection. */
const struct term *eval_item_key(struct eval *eval, const struct term *collection, size_t at);
/* Evaluates what a `for` or a dynamic block walks. */
const struct term *eval_collection(struct eval *eval, const struct expr *expr);
/* As term_convert, but null is refused, the work is counted, and the error is reported. */
const struct term *eval_convert(struct eval *eval, const struct term *term, const struct term *type,
                                struct span where, const char *role);

/* Gives NULL. */
void *eval_fail(struct eval *eval, struct span where, const char *format, ...) PRINTF(3, 4);
/* Whether an error would be shown, and so is worth putting into words. */
bool eval_reports(const struct eval *eval);
/* How many of `count` names are worth offering as a suggestion. */
size_t eval_candidates(const struct eval *eval, size_t count);
void suggest_definition(const struct eval *eval, const struct definitions *definitions,
                        struct suggestion *suggestion);
/* Reports `unknown <what> "word"`, and the suggestion if there is one. */
void *eval_fail_unknown(struct eval *eval, struct span where, const char *what,
                        const struct suggestion *suggestion);

bool eval_spend(struct eval *eval, struct span where, size_t steps);
/* Whether a value of this weight, or a string of this length, may be built. */
bool eval_allows(struct eval *eval, struct span where, size_t weight);
