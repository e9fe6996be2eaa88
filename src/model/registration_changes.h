/* What may be written down about an entry: how it differs from another, and what its checks said. Nothing
 * that a check sends (headers, body, query, arguments) is ever in it, since that may be a credential. */
#pragma once

#include "model/journal.h"

/* Adds a change, unless the list is full. Either value may be NULL. */
void field_changes_add(struct field_changes *changes, const char *field, const char *before,
                       const char *after);

/* Adds what an edit changed, leaving out muster's own marks and the checks' results. */
void registration_compare(const struct registration *before, const struct registration *after,
                          struct field_changes *out);
/* Adds what a registry made of `sent` by itself, beyond what Consul adds to every IPv4 entry. */
void registration_find_additions(const struct registration *sent, const struct registration *echo,
                                 bool is_sidecar, struct field_changes *out);

/* The caller frees both. */
struct entry_sketch *registration_sketch(const struct registration *registration);
/* The start of a check's output. `definition` may be NULL. */
char *health_output_excerpt(const struct health_definition *definition, const char *output, size_t max);
