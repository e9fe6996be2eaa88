#include "cli/import_kinds.h"

#include "cli/answer.h"
#include "cli/job_file.h"
#include "model/acl.h"
#include "model/job.h"
#include "model/namespace.h"
#include "model/node_pool.h"
#include "model/variable.h"

static void refuse(struct diagnostics *findings, const struct error *err)
{
    diagnostics_error(findings, (struct span){0}, "%s", err->message);
}

static void prepare_namespace(void *record, struct diagnostics *findings)
{
    struct error err;
    if (namespace_check(record, &err) < 0)
        refuse(findings, &err);
}

static const char *skip_pool(const struct value *entry)
{
    return node_pool_is_built_in(text_at(entry, "Name")) ? "it is built in" : NULL;
}

static void prepare_pool(void *record, struct diagnostics *findings)
{
    struct error err;
    if (node_pool_check(record, &err) < 0)
        refuse(findings, &err);
}

static void prepare_policy(void *record, struct diagnostics *findings)
{
    struct acl_policy *policy = record;
    /* Nomad's command line sends an empty binding for a policy that has none. */
    if (policy->workload && text_is_empty(policy->workload->job_id))
        type_free(&type_acl_workload, TAKE(policy->workload));
    struct error err;
    if (acl_policy_check(policy, &err) < 0)
        refuse(findings, &err);
}

static void prepare_variable(void *record, struct diagnostics *findings)
{
    const struct variable *variable = record;
    struct error err;
    if (variable_check_path(variable->path, &err) < 0 || variable_check_items(&variable->items, &err) < 0)
        refuse(findings, &err);
}

static bool is_same_variable(const void *a, const void *b)
{
    return type_equal(&type_strmap, &((const struct variable *)a)->items,
                      &((const struct variable *)b)->items);
}

static const char *skip_job(const struct value *entry)
{
    if (!text_is_empty(text_at(entry, "ParentID")))
        return "another job launched it";
    if (bool_at(entry, "Stop"))
        return "it is stopped";
    if (text_ends_with(text_at(entry, "Type"), "batch") && !bool_at(entry, "Periodic") &&
        !bool_at(entry, "ParameterizedJob"))
        return "its work would be done a second time";
    return NULL;
}

/* Nomad adds these to a group by itself, to find nodes on which it has seen the other program. */
static bool is_implied(const struct constraint *constraint)
{
    return text_equal(constraint->operand, "semver") &&
           (text_equal(constraint->attribute, "${attr.vault.version}") ||
            text_equal(constraint->attribute, "${attr.consul.version}") ||
            text_starts_with(constraint->attribute, "${attr.plugins.cni.version."));
}

static void prepare_job(void *record, struct diagnostics *findings)
{
    struct job *job = record;
    vec_each (group, &job->groups) {
        for (size_t i = group->constraints.len; i-- > 0;) {
            if (is_implied(&group->constraints.items[i])) {
                type_clear(&type_constraint, &group->constraints.items[i]);
                vec_remove(&group->constraints, i);
            }
        }
    }
    text_set(&job->nomad_token_id, NULL);
    job_canonicalize(job);
    job_validate(job, NULL, findings);
    job_offer_vault_token(job, NULL);
    if (job->periodic)
        diagnostics_warn(findings, (struct span){0}, "both systems launch it until it is stopped in Nomad");
}

static bool is_same_job(const void *a, const void *b)
{
    const struct job *wanted = a, *present = b;
    return job_equal(wanted, present) && wanted->stop == present->stop;
}

const struct import_kind import_kinds[IMPORT_KIND_COUNT] = {
    [IMPORT_NAMESPACES] = {"namespace", "namespaces", "/v1/namespaces", "/v1/namespace/", "Name",
                           &type_namespace, .prepare = prepare_namespace},
    [IMPORT_NODE_POOLS] = {"node pool", "node pools", "/v1/node/pools", "/v1/node/pool/", "Name",
                           &type_node_pool, .reason_to_skip = skip_pool, .prepare = prepare_pool},
    [IMPORT_POLICIES] = {"ACL policy", "ACL policies", "/v1/acl/policies", "/v1/acl/policy/", "Name",
                         &type_acl_policy, .prepare = prepare_policy},
    [IMPORT_VARIABLES] = {"variable", "variables", "/v1/vars?namespace=*", "/v1/var/", "Path", &type_variable,
                          .has_namespace = true, .create_query = "?cas=0", .prepare = prepare_variable,
                          .is_same = is_same_variable},
    [IMPORT_JOBS] = {"job", "jobs", "/v1/jobs?namespace=*", "/v1/job/", "ID", &type_job,
                     .has_namespace = true, .reason_to_skip = skip_job, .prepare = prepare_job,
                     .is_same = is_same_job},
};
