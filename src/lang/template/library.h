/* The tables of functions, and the few helpers that several of them use. */
#pragma once

#include "lang/template/render.h"

/* Each ends with {0}. */
extern const struct template_function template_builtins[];

/* Both give NULL when there is none. */
const struct template_function *library_find(enum template_dialect dialect, const char *name);
const char *library_suggest(enum template_dialect dialect, const char *misspelt);

const struct datum *library_slice(struct render *r, struct args args);
