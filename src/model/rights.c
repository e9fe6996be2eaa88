#include "model/rights.h"

#include "base/hash.h"
#include "model/acl_policy.h"
#include "model/variable.h"

#include <string.h>

#define AT(member) offsetof(struct rule, member)
static const struct field rule_fields[] = {
    {"Name", NULL, &type_string, AT(name)},
    {"Path", NULL, &type_string, AT(path)},
    {0},
};
#undef AT
static const struct type type_rule = STRUCT_TYPE(struct rule, rule_fields);
const struct type type_rules = {.kind = TYPE_LIST, .size = sizeof(struct rules), .element = &type_rule};

#define AT(member) offsetof(struct grant, member)
static const struct field grant_fields[] = {
    {"AccessorID", NULL, &type_string, AT(accessor_id)},
    {"Management", NULL, &type_bool, AT(is_management)},
    {"ExpiresAt", NULL, &type_int, AT(expires_at)},
    {"RoleIDs", NULL, &type_strlist, AT(role_ids)},
    {"Policies", NULL, &type_strmap, AT(policies)},
    {"Workload", NULL, POINTER_TO(&type_acl_workload), AT(workload)},
    {"AllocationID", NULL, &type_string, AT(allocation_id)},
    {0},
};
#undef AT
const struct type type_grant = STRUCT_TYPE(struct grant, grant_fields);

/* Only for freeing: rules are never copied or sent. */
static const struct field rights_fields[] = {
    {"Grant", NULL, &type_grant, offsetof(struct rights, grant)},
    {"Rules", NULL, &type_rules, offsetof(struct rights, rules)},
    {0},
};
static const struct type type_rights = STRUCT_TYPE(struct rights, rights_fields);

void rules_add(struct rules *rules, struct rule rule)
{
    vec_each (known, rules) {
        if (known->kind == rule.kind && text_equal(known->name, rule.name) &&
            text_equal(known->path, rule.path)) {
            known->capabilities |= rule.capabilities;
            return;
        }
    }
    rule.name = text_dup(text_or_empty(rule.name));
    rule.path = text_dup(text_or_empty(rule.path));
    vec_push(rules, rule);
}

struct rights *rights_new(const struct grant *grant)
{
    struct rights *rights = record_new(&type_rights);
    type_copy(&type_grant, &rights->grant, grant);
    rights->fingerprint = hash_add_text(0, grant->is_management ? "management"
                                           : grant->workload    ? "task"
                                                                : "client");
    AUTO(diagnostics_clear) struct diagnostics problems = {0};
    vec_each (policy, &grant->policies) {
        rights->fingerprint = hash_add_text(rights->fingerprint, policy->value);
        acl_policy_parse(policy->key, policy->value, &rights->rules, &problems);
    }
    if (problems.errors > 0)
        rules_clear(&rights->rules);
    return rights;
}

bool rights_manage(const struct rights *rights)
{
    return !rights || rights->grant.is_management;
}

bool rights_are_a_tasks(const struct rights *rights)
{
    return rights && rights->grant.workload;
}

/* Not rules, which would shadow a policy's patterns, and take a "*" in a job's name for one. NULL is any. */
static bool is_tasks_own(const struct rights *rights, const char *namespace, const char *path,
                         unsigned wanted)
{
    const struct acl_workload *task = rights->grant.workload;
    return task && wanted & (CAN_READ | CAN_LIST) && (!namespace || text_equal(namespace, task->namespace)) &&
           (!path || variable_is_named_after(path, task->job_id, task->group, task->task));
}

static size_t spelt_out(const char *pattern)
{
    size_t count = 0;
    for (; *pattern; pattern++)
        count += *pattern != '*';
    return count;
}

static size_t closeness(const struct rule *rule)
{
    bool exact = !strchr(rule->name, '*') && !strchr(rule->path, '*');
    return exact ? SIZE_MAX : spelt_out(rule->name) + spelt_out(rule->path);
}

/* Rules that are equally close are merged, so the order of policies never matters. */
static uint64_t closest(const struct rules *rules, enum rule_kind kind, const char *name, const char *path)
{
    uint64_t capabilities = 0;
    size_t best = 0;
    vec_each (rule, rules) {
        if (rule->kind != kind || !wildcard_matches(rule->name, text_or_empty(name)) ||
            !wildcard_matches(rule->path, text_or_empty(path)))
            continue;
        size_t score = closeness(rule);
        if (score >= best)
            capabilities = rule->capabilities | (score == best ? capabilities : 0);
        best = MAX(best, score);
    }
    return capabilities;
}

static bool grants(uint64_t capabilities, unsigned wanted)
{
    return !(capabilities & CAN_NOTHING) && capabilities & wanted;
}

bool rights_allow(const struct rights *rights, enum rule_kind kind, const char *name, unsigned wanted)
{
    return rights_manage(rights) || grants(closest(&rights->rules, kind, name, NULL), wanted);
}

static bool is_denied(const struct rights *rights, const char *namespace)
{
    return closest(&rights->rules, RULE_NAMESPACE, namespace, NULL) & CAN_NOTHING;
}

bool rights_allow_variable(const struct rights *rights, const char *namespace, const char *path,
                           unsigned wanted)
{
    return rights_manage(rights) ||
           is_tasks_own(rights, text_or_empty(namespace), text_or_empty(path), wanted) ||
           (!is_denied(rights, namespace) &&
            grants(closest(&rights->rules, RULE_VARIABLES, namespace, path), wanted));
}

bool rights_allow_some(const struct rights *rights, enum rule_kind kind, const char *name, unsigned wanted)
{
    if (rights_manage(rights) || (kind == RULE_VARIABLES && is_tasks_own(rights, name, NULL, wanted)))
        return true;
    vec_each (rule, &rights->rules)
        if (rule->kind == kind && grants(rule->capabilities, wanted) &&
            (!name || wildcard_matches(rule->name, name)))
            return true;
    return false;
}

bool rights_reach_namespace(const struct rights *rights, const char *namespace)
{
    return rights_allow(rights, RULE_NAMESPACE, namespace, CAN_ANYTHING) ||
           (!is_denied(rights, namespace) &&
            rights_allow_some(rights, RULE_VARIABLES, text_or_empty(namespace), CAN_ANYTHING));
}
