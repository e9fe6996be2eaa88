/* One rendering: its budget, its first error, and what functions need of it.
 * Whatever gives a datum gives NULL once the rendering has failed. */
#pragma once

#include "base/json_reader.h"
#include "lang/template/syntax.h"

enum {
    BYTES_PER_STEP = 8
};

struct binding {
    const struct symbol *symbol;
    const struct datum *value;
};

struct render {
    const struct template *template;
    const struct template_host *host;
    struct template_result *result;
    struct error *err;
    bool failed;

    struct arena *arena;
    size_t steps;
    unsigned depth, templates_entered;
    size_t at;            /* What is being evaluated, for messages. */
    const char *function; /* The same. NULL outside one. */

    struct buf *out;
    VEC(struct binding) bindings;
    size_t first_binding; /* Those before it belong to a calling template. */
    struct dict answers;  /* By label. */
    struct datum *scratch;
};

struct args {
    const struct datum **at;
    size_t count;
    int variant; /* From the function's row. */
};

enum template_function_flag {
    FUNCTION_IS_QUICK = 1 << 0, /* Its work does not grow with the size of its arguments. */
    FUNCTION_IS_SLOW = 1 << 1,  /* Each byte of them costs it some steps. */
    FUNCTION_IS_LAZY = 1 << 2,  /* `and`, `or`: it gives the first argument whose truth is `variant`. */
};

struct template_function {
    const char *name;
    /* A letter an argument: s string, i integer, n number, b boolean, l list, L list of strings, m map,
     * a anything. Those after "?" are optional, and "*" after the last means any number of it. */
    const char *signature;
    const struct datum *(*run)(struct render *r, struct args args);
    int variant; /* Tells apart functions that share `run`. */
    unsigned flags;
};

/* Gives NULL. */
void *render_fail(struct render *r, const char *format, ...) PRINTF(2, 3);
/* Also checks the memory used. */
bool render_spend(struct render *r, size_t steps);
/* Whether a string of this many bytes may be built. */
bool render_allows(struct render *r, size_t bytes);
/* For each datum met while walking one, at `depth`. */
bool render_visits(struct render *r, unsigned depth);
/* The text as a string. */
const struct datum *render_string(struct render *r, const struct buf *text);
/* datum_put, paid for. */
bool render_put(struct render *r, struct datum *map, const char *key, const struct datum *value);
bool render_fill_random(struct render *r, void *out, size_t len);
nanos render_now(struct render *r);

/* Checks the arguments against the signature, and runs the function. */
const struct datum *render_call(struct render *r, const struct template_function *function, struct args args);
const struct datum *render_pipeline(struct render *r, const struct pipeline *pipeline,
                                    const struct datum *dot);
/* Declares the pipeline's variable, or assigns to it. */
bool render_bind(struct render *r, const struct pipeline *pipeline, size_t which, const struct datum *value);
/* Counts one more level of the evaluator's own recursion. */
bool render_descend(struct render *r);
/* Renders a named template, of this or another source, to `out`. */
bool render_definition(struct render *r, const struct template *template, const char *name,
                       const struct datum *dot, struct buf *out);
