/* Tasks' tokens: giving them out, and saying what one allows. See docs/identity.md. */
#pragma once

#include "model/rights.h"
#include "model/workload.h"
#include "server/server.h"
#include "store/keyring.h"

/* For the node with that ID. The caller frees it. NULL, with ERROR_DENIED, for a task that is not its own. */
char *workload_token_issue(const struct server *server, const struct keyring *keyring, const char *node_id,
                           const struct token_order *order, struct error *err);

/* Fills a zeroed grant. False for a token that is forged, is meant for another audience, or has ended. */
bool workload_token_grant(const struct state *state, const struct keyring *keyring, const char *token,
                          struct grant *grant);

/* Whether that is a task's grant, and its allocation has since ended. */
bool workload_grant_has_ended(const struct state *state, const struct grant *grant);
