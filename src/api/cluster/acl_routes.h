/* How an agent that is no server learns what a token allows. It sends the secret's hash, never the secret. */
#pragma once

#include "api/cluster/cluster_api.h"
#include "model/rights.h"

#define CLUSTER_GRANT_PATH CLUSTER_PREFIX "/acl/grant"

struct grant_question {
    char *secret_hash; /* Empty for callers without a token. */
};

struct grant_answer {
    struct grant *grant; /* NULL when there is no such token. */
};

extern const struct type type_grant_question, type_grant_answer;

/* Their context is the store. */
extern const struct route cluster_acl_routes[];
