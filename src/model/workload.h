/* Who a task is: what its token says, and how a node asks for one. See docs/identity.md. */
#pragma once

#include "base/fields.h"

struct workload_claims {
    char *namespace, *job_id, *allocation_id, *task;
    char *subject, *audience, *id;
    int64_t issued_at, not_before, expires_at; /* Seconds since 1970. The last may be 0, for never. */
};

/* A node may ask only about its own allocations, until they end. */
#define CLUSTER_TOKEN_PATH CLUSTER_PREFIX "/identity/token"

struct token_order {
    char *allocation_id, *task, *audience;
    nanos ttl;
};

struct signed_token {
    char *jwt;
};

extern const struct type type_workload_claims, type_token_order, type_signed_token;
DEFINE_CLEAR(workload_claims_clear, struct workload_claims, type_workload_claims)
DEFINE_CLEAR(signed_token_clear, struct signed_token, type_signed_token)

/* By its form alone: an ACL token's secret is a UUID. */
bool is_workload_token(const char *secret);
