/* ACL policies, roles and tokens, as they are stored and as the API shows them; and the `acl` block. */
#pragma once

#include "base/error.h"
#include "base/record.h"

/* The policy of callers without a token. */
#define ACL_ANONYMOUS_POLICY "anonymous"

enum {
    ACL_RULES_MAX_BYTES = 256 * 1024
};

struct acl_config {
    bool enabled;
    nanos token_ttl, policy_ttl, role_ttl;
    nanos token_min_expiration_ttl, token_max_expiration_ttl;
};

/* A task; or the tasks that a policy is bound to, where an empty group or task stands for all. */
struct acl_workload {
    char *namespace, *job_id, *group, *task;
};

struct acl_policy {
    struct record record;
    char *name, *description, *rules;
    struct acl_workload *workload;
};

/* A token names a role by ID, and a role names a policy by name. */
struct acl_link {
    char *id, *name;
};

struct acl_links {
    VEC_OF(struct acl_link);
};

struct acl_role {
    struct record record;
    char *id, *name, *description;
    struct acl_links policies;
};

struct acl_token {
    struct record record;
    char *accessor_id, *name;
    char *type; /* "client" or "management" */
    struct strlist policies;
    struct acl_links roles;
    bool global;
    nanos create_time;
    nanos *expiration_time;
    struct value expiration_ttl; /* "8h", or nanoseconds. */

    char *secret_id; /* Never stored: the hash finds the token, and the sealed copy shows it again. */
    char *secret_hash;
    struct buf sealed_secret;
};

/* There is one, once ACLs have been bootstrapped. Its modify index is the reset index. */
struct acl_bootstrap {
    struct record record;
    char *accessor_id;
};

struct acl_bootstrap_request {
    char *secret;
};

extern const struct type type_acl_config, type_acl_links, type_acl_workload, type_acl_policy, type_acl_role,
    type_acl_token, type_acl_bootstrap, type_acl_bootstrap_request;

/* All fail with ERROR_INVALID. */
int acl_policy_check(const struct acl_policy *policy, struct error *err);
int acl_role_check(const struct acl_role *role, struct error *err);
int acl_token_check(const struct acl_token *token, struct error *err);
/* For a new token with its create time: works out when it expires, within the configured limits. */
int acl_token_settle_expiry(struct acl_token *token, const struct acl_config *config, struct error *err);

bool acl_token_is_management(const struct acl_token *token);
