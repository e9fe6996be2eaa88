/* What each permission of a route asks of a token, and of which namespace. */
#pragma once

#include "api/guard.h"
#include "api/nomad/api.h"
#include "state/table.h"

/* The last step of a `before` hook, on the agent that serves the request: see guard_admit. */
bool nomad_authorize(struct http_request *request, const struct nomad_api *api);

/* Whether a list or a search may show this record to the caller of an admitted request. Only management
 * tokens see the records of a table that access.c does not know. */
bool request_may_see(const struct http_request *request, const struct table *table, const void *record);
