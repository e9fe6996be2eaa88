/* What the holder of a token may do: the rules of all its policies, merged. See docs/security.md.
 *
 * Everywhere here, NULL stands for a caller that nothing restricts, as when ACLs are off. */
#pragma once

#include "model/acl.h"

enum rule_kind {
    RULE_NAMESPACE,
    RULE_VARIABLES, /* Named by a namespace and a path. */
    RULE_HOST_VOLUME,
    RULE_NODE_POOL,
    RULE_NODE, /* This one and the rest have no name. */
    RULE_AGENT,
    RULE_OPERATOR,
    RULE_QUOTA,
    RULE_PLUGIN,
};

enum capability {
    CAN_NOTHING = 1 << 0, /* "deny", which voids the others of its rule. */

    CAN_READ = 1 << 1, /* For a host volume: mount it read-only. */
    CAN_WRITE = 1 << 2,
    CAN_LIST = 1 << 3,
    CAN_DELETE = 1 << 4,

    CAN_LIST_JOBS = 1 << 5,
    CAN_PARSE_JOB = 1 << 6,
    CAN_READ_JOB = 1 << 7,
    CAN_SUBMIT_JOB = 1 << 8,
    CAN_DISPATCH_JOB = 1 << 9,
    CAN_READ_LOGS = 1 << 10,
    CAN_READ_FS = 1 << 11,
    CAN_EXEC = 1 << 12,
    CAN_EXEC_ON_NODE = 1 << 13,
    CAN_CHANGE_ALLOCATION = 1 << 14,
    CAN_LIST_SCALING_POLICIES = 1 << 15,
    CAN_READ_SCALING_POLICY = 1 << 16,
    CAN_READ_JOB_SCALING = 1 << 17,
    CAN_SCALE_JOB = 1 << 18,
    CAN_USE_ABSENT_FEATURE = 1 << 19, /* CSI, Sentinel and recommendations. */

    CAN_ANYTHING = (1 << 20) - 1 - CAN_NOTHING,
};

struct rule {
    enum rule_kind kind;
    char *name, *path; /* Patterns, in which "*" is any text. */
    uint64_t capabilities;
};

struct rules {
    VEC_OF(struct rule);
};

/* A token as the servers explain it, to themselves and to nodes. */
struct grant {
    char *accessor_id; /* Empty for a caller without a token. */
    bool is_management;
    nanos expires_at; /* Wall-clock, or 0 for never. */
    struct strlist role_ids;
    struct strmap policies;        /* The text of each, by name. */
    struct acl_workload *workload; /* NULL unless the token is a task's. */
    char *allocation_id;           /* That task's. */
};

struct rights {
    struct record record;
    struct grant grant;
    struct rules rules;
    uint64_t fingerprint; /* Equal for callers whose rules are. */
};

extern const struct type type_rules, type_grant;
DEFINE_CLEAR(rules_clear, struct rules, type_rules)
DEFINE_CLEAR(grant_clear, struct grant, type_grant)

/* Copies the patterns. A rule with the same ones gains the capabilities instead. */
void rules_add(struct rules *rules, struct rule rule);

/* The caller has the only reference. If a policy cannot be read, as when a later release wrote it, there are
 * no rules at all, since that one might have denied what another allows. */
struct rights *rights_new(const struct grant *grant);

bool rights_manage(const struct rights *rights);
/* Whatever its policies say, a task may read every service, and its own variables. */
bool rights_are_a_tasks(const struct rights *rights);

/* These ask for any one of the `wanted` capabilities. Only the closest rule counts: an exact name, or else
 * the pattern that spells out the most characters. */
bool rights_allow(const struct rights *rights, enum rule_kind kind, const char *name, unsigned wanted);
/* A namespace that is denied has no variables to give. */
bool rights_allow_variable(const struct rights *rights, const char *namespace, const char *path,
                           unsigned wanted);
/* Whether some rule might allow it: enough to be given a list, whose items are then judged one by one.
 * With `name`, only rules that match it count. */
bool rights_allow_some(const struct rights *rights, enum rule_kind kind, const char *name, unsigned wanted);
/* Whether it may do anything at all there. */
bool rights_reach_namespace(const struct rights *rights, const char *namespace);
