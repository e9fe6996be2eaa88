/* Namespaces, and the variables in them. */
#pragma once

#include "model/namespace.h"
#include "model/variable.h"
#include "state/batch.h"

extern const struct table namespaces_table; /* by KEY(name) */
extern const struct table variables_table;  /* by KEY(namespace, path) */

/* Adds the namespace "default", unless it is there. */
void namespaces_put_default(struct batch *batch);
/* Otherwise NULL, with ERROR_INVALID. */
const struct namespace *state_namespace(const struct state *state, const char *name, struct error *err);
