/* The expressions of ?filter=, as Consul and Nomad take them:
 *
 *     Service.Meta.env == "prod" and not ("canary" in Service.Tags or Node.Node matches "^test-")
 *
 * A selector follows JSON names through any value that has a field table, or through a struct value. Where it
 * passes through a list, the comparison holds if it does for any item. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

enum {
    FILTER_MAX_BYTES = 16 * 1024
};

struct filter;

/* NULL, with ERROR_INVALID, for bad syntax, a selector that `type` lacks, or a comparison that does not suit
 * what is selected. Under `type_value` any selector is valid. */
struct filter *filter_compile(const char *text, const struct type *type, struct error *err);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(free_filter, struct filter, filter_free)

/* `value` is of the type that the filter was compiled for. A NULL filter matches everything. */
bool filter_matches(const struct filter *filter, const void *value);
