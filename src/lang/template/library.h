/* The tables of functions, and the few helpers that several of them use. */
#pragma once

#include "lang/template/render.h"

/* Each ends with {0}. */
extern const struct template_function template_builtins[], template_text_functions[],
    template_pattern_functions[], template_encoding_functions[], template_number_functions[],
    template_list_functions[], template_map_functions[], template_time_functions[], template_host_functions[],
    template_consul_functions[], template_nomad_functions[], template_vault_functions[],
    template_address_functions[];

/* Both give NULL when there is none. */
const struct template_function *library_find(enum template_dialect dialect, const char *name);
const char *library_suggest(enum template_dialect dialect, const char *misspelt);

const struct datum *library_slice(struct render *r, struct args args);
/* As strings.SplitN, where a negative `most` is any number. */
struct datum *library_split(struct render *r, const struct datum *text, const struct datum *separator,
                            int64_t most);
/* Sorts a list of strings in place. */
bool library_sort(struct render *r, struct datum *strings);
/* As sprig reads anything as a number: what is none counts as 0. */
int64_t library_loose_int(const struct datum *datum);

/* Go's time.Time, in UTC, as a DATUM_INT of nanoseconds. The second is a number in JSON. */
extern const struct datum_type datum_time, datum_nano_time;
