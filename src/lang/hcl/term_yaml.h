/* Reads one YAML document as a term. Templates read theirs this way too. */
#pragma once

#include "lang/hcl/term.h"

struct term_yaml {
    struct arena *arena;
    size_t max_steps;
    bool is_loose; /* As Go's YAML package reads: 010 is octal, and a date stays as it is written. */
    size_t steps;  /* Counts those taken. */
};

const struct term *term_read_yaml(struct term_yaml *yaml, const char *text, size_t len, struct error *err);
