/* The tables of ACL policies, roles and tokens. */
#pragma once

#include "model/acl.h"
#include "model/allocation.h"
#include "model/rights.h"
#include "state/batch.h"

extern const struct table acl_policies_table;  /* by KEY(name) */
extern const struct table acl_roles_table;     /* by KEY(id) */
extern const struct table acl_tokens_table;    /* by KEY(accessor id) */
extern const struct table acl_bootstrap_table; /* One record at most. */

#define ACL_TABLES &acl_policies_table, &acl_roles_table, &acl_tokens_table, &acl_bootstrap_table

enum {
    POLICIES_BY_JOB = 1 /* KEY(namespace, job id), of those that are bound to one. */
};

enum {
    ROLES_BY_NAME = 1 /* KEY(name) */
};

enum {
    TOKENS_BY_SECRET = 1, /* KEY(the secret's hash) */
    TOKENS_BY_EXPIRY,     /* NO_KEY: those that expire, soonest first. */
};

/* Rises whenever the rights of any token may have changed. */
uint64_t state_acl_index(const struct state *state);

/* Fills a zeroed grant for the token with that hash, expired or not; or for an empty hash, for callers
 * without a token. False if there is no such token. Policies and roles that are gone give nothing. */
bool state_grant(const struct state *state, const char *secret_hash, struct grant *grant);

/* The same for a task, with the policies that are bound to it. */
void state_task_grant(const struct state *state, const struct allocation *allocation, const char *task,
                      struct grant *grant);

/* Deletes some of the tokens that expired before `time`. */
void acl_tokens_collect(struct batch *batch, nanos time);
