/* The functions of HCL2. Each file of them has a table; a call checks and converts the arguments by a
 * row's signature before the function runs. */
#pragma once

#include "lang/hcl/eval.h"

struct call {
    struct eval *eval;
    struct arena *arena;
    const struct expr *expr;
    const struct term *const *args;
    size_t count;
};

enum function_flag {
    FUNCTION_SHALLOW = 1 << 0, /* Its work does not grow with the size of its arguments. */
    FUNCTION_LAZY = 1 << 1,    /* It evaluates its arguments itself, from `expr`. */
};

struct function {
    const char *name;
    /* A letter an argument: s string, n number, i whole number, l list or set, L list of strings, m map or
     * object, a anything but null, z anything. "*" after the last means any number of it. */
    const char *signature;
    const struct term *(*run)(const struct call *call);
    unsigned flags;
};

/* Each ends with {0}. */
extern const struct function collection_functions[], string_functions[], format_functions[],
    number_functions[], encoding_functions[], yaml_functions[], crypto_functions[], file_functions[],
    network_functions[], time_functions[];

/* Reports "name(): ..." and gives NULL. */
void *call_fail(const struct call *call, const char *format, ...) PRINTF(2, 3);
/* Whether a result of this many bytes may be built. */
bool call_allows(const struct call *call, size_t bytes);
bool call_spend(const struct call *call, size_t steps);
/* The text as a string, unless it is too long, is not UTF-8 or holds a NUL. */
const struct term *call_string(const struct call *call, const struct buf *text);
/* Refuses infinities and NaN. */
const struct term *call_number(const struct call *call, long double number);
/* The terms, converted to one type, as a list or a set. */
const struct term *call_unified(const struct call *call, enum term_kind kind, const struct terms *terms);

/* strrev(), which reverse() also is for a string. */
const struct term *call_reverse_text(const struct call *call);

static inline const char *call_text(const struct call *call, size_t at)
{
    return call->args[at]->text;
}

static inline int64_t call_int(const struct call *call, size_t at)
{
    return (int64_t)call->args[at]->number;
}
