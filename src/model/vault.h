/* The agent's `vault` block, and how a node asks its servers for a task's token. See docs/vault.md. */
#pragma once

#include "base/fields.h"
#include "model/cluster_protocol.h"

struct vault_config {
    uint64_t unset;
    bool enabled;
    char *address, *namespace;
    char *ca_file, *ca_path, *cert_file, *key_file, *tls_server_name;
    bool tls_skip_verify;

    /* A server's. */
    char *token, *create_from_role;
    nanos task_token_ttl;
    bool allow_unauthenticated;

    /* A node's. */
    char *jwt_auth_backend_path;
    nanos default_lease_duration;
};

/* A node has it whether or not Vault answers, so that an outage moves no task. */
#define VAULT_ENABLED_ATTRIBUTE "vault.enabled"

/* POST a vault_token_query, and get a vault_grant. The allocation must be the caller's, and not have ended.
 */
#define CLUSTER_VAULT_TOKEN_PATH CLUSTER_PREFIX "/vault-token"

struct vault_token_query {
    char *allocation_id, *task;
};

/* Vault's troubles travel in here, so that the node does not take them for the server's. */
struct vault_grant {
    char *token; /* Empty when there is a `problem`. */
    nanos ttl;   /* 0 for one that never expires. */
    char *problem;
    bool is_final; /* Asking again would not help. */
};

extern const struct type type_vault_config, type_vault_token_query, type_vault_grant;

/* Whether a job that names policies must come with a token that has them. */
bool vault_checks_submitters(const struct vault_config *config);

/* A number of seconds in an answer of Vault's, or 0. `object` may be NULL. */
nanos vault_seconds(const struct value *object, const char *key);
/* Whether that member of an answer is a list with this text. `object` may be NULL. */
bool vault_lists(const struct value *object, const char *key, const char *text);
/* From the answer to a login, a creation or a renewal. It borrows from `answer`. */
struct vault_grant vault_grant_in(const struct value *answer);

/* How long to wait after `failures` in a row. */
nanos vault_retry_delay(unsigned failures);
/* How long to wait before renewing what lasts `ttl`. */
nanos vault_renewal_delay(nanos ttl);
