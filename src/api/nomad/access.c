#include "api/nomad/access.h"

#include "api/nomad/event_choice.h"
#include "api/nomad/requests.h"
#include "node/allocation_runner.h"
#include "node/runtime.h"
#include "server/server.h"
#include "state/acl_tables.h"
#include "state/namespace_tables.h"

/* A permission with no row is for management tokens. */
static const struct need {
    enum rule_kind kind;
    unsigned capabilities; /* Any one will do. */
    const char *name;
} needs[MAY_MANAGE + 1] = {
    [MAY_LIST_JOBS] = {RULE_NAMESPACE, CAN_LIST_JOBS, "list-jobs"},
    [MAY_PARSE_JOB] = {RULE_NAMESPACE, CAN_PARSE_JOB | CAN_SUBMIT_JOB, "parse-job"},
    [MAY_READ_JOB] = {RULE_NAMESPACE, CAN_READ_JOB, "read-job"},
    [MAY_SUBMIT_JOB] = {RULE_NAMESPACE, CAN_SUBMIT_JOB, "submit-job"},
    [MAY_READ_SCALE] = {RULE_NAMESPACE, CAN_READ_JOB_SCALING | CAN_READ_JOB, "read-job-scaling"},
    [MAY_SCALE_JOB] = {RULE_NAMESPACE, CAN_SCALE_JOB | CAN_SUBMIT_JOB, "scale-job"},
    [MAY_LIST_SCALING_POLICIES] = {RULE_NAMESPACE, CAN_LIST_SCALING_POLICIES | CAN_READ_JOB,
                                   "list-scaling-policies"},
    [MAY_READ_SCALING_POLICY] = {RULE_NAMESPACE, CAN_READ_SCALING_POLICY | CAN_READ_JOB,
                                 "read-scaling-policy"},
    [MAY_DISPATCH_JOB] = {RULE_NAMESPACE, CAN_DISPATCH_JOB, "dispatch-job"},
    [MAY_FORCE_LAUNCH] = {RULE_NAMESPACE, CAN_DISPATCH_JOB | CAN_SUBMIT_JOB, "dispatch-job"},
    [MAY_READ_LOGS] = {RULE_NAMESPACE, CAN_READ_LOGS | CAN_READ_FS, "read-logs"},
    [MAY_READ_FS] = {RULE_NAMESPACE, CAN_READ_FS, "read-fs"},
    [MAY_EXEC] = {RULE_NAMESPACE, CAN_EXEC, "alloc-exec"},
    [MAY_CHANGE_ALLOCATION] = {RULE_NAMESPACE, CAN_CHANGE_ALLOCATION, "alloc-lifecycle"},
    [MAY_LIST_VARIABLES] = {RULE_VARIABLES, CAN_LIST, "list"},
    [MAY_READ_VARIABLE] = {RULE_VARIABLES, CAN_READ, "read"},
    [MAY_WRITE_VARIABLE] = {RULE_VARIABLES, CAN_WRITE, "write"},
    [MAY_DESTROY_VARIABLE] = {RULE_VARIABLES, CAN_DELETE, "destroy"},
    [MAY_READ_NODE] = {RULE_NODE, CAN_READ, "node:read"},
    [MAY_WRITE_NODE] = {RULE_NODE, CAN_WRITE, "node:write"},
    [MAY_READ_POOL] = {RULE_NODE_POOL, CAN_READ, "node_pool:read"},
    [MAY_WRITE_POOL] = {RULE_NODE_POOL, CAN_WRITE, "node_pool:write"},
    [MAY_DELETE_POOL] = {RULE_NODE_POOL, CAN_DELETE, "node_pool:delete"},
    [MAY_READ_AGENT] = {RULE_AGENT, CAN_READ, "agent:read"},
    [MAY_WRITE_AGENT] = {RULE_AGENT, CAN_WRITE, "agent:write"},
    [MAY_READ_OPERATOR] = {RULE_OPERATOR, CAN_READ, "operator:read"},
    [MAY_WRITE_OPERATOR] = {RULE_OPERATOR, CAN_WRITE, "operator:write"},
};

/* ---- Whose namespace a route touches ---- */

enum subject {
    SUBJECT_UNKNOWN, /* Refused, so that a new route cannot be judged by the wrong namespace. */
    SUBJECT_NAMED,   /* ?namespace= */
    SUBJECT_LISTED,  /* The same, where "*" gives whatever the caller may see. */
    SUBJECT_JOB_IN_BODY,
    SUBJECT_OLDER_JOB,
    SUBJECT_ALLOCATION,
    SUBJECT_DEPLOYMENT,
    SUBJECT_EVALUATION,
    SUBJECT_SCALING_POLICY,
};

/* The first row that fits a route's pattern counts. One that ends in a slash fits all below it. */
static const struct {
    unsigned methods;
    const char *pattern;
    enum subject subject;
} subjects[] = {
    {METHOD_WRITE, "/v1/jobs", SUBJECT_JOB_IN_BODY},
    {METHOD_WRITE, "/v1/job/*id", SUBJECT_JOB_IN_BODY},
    {METHOD_WRITE, "/v1/job/*id/plan", SUBJECT_JOB_IN_BODY},
    {METHOD_WRITE, "/v1/validate/job", SUBJECT_JOB_IN_BODY},
    {METHOD_WRITE, "/v1/job/*id/revert", SUBJECT_OLDER_JOB},
    {METHOD_GET, "/v1/jobs", SUBJECT_LISTED},
    {METHOD_GET, "/v1/allocations", SUBJECT_LISTED},
    {METHOD_GET, "/v1/allocations/page", SUBJECT_LISTED},
    {METHOD_GET, "/v1/deployments", SUBJECT_LISTED},
    {METHOD_GET, "/v1/evaluations", SUBJECT_LISTED},
    {METHOD_GET, "/v1/scaling/policies", SUBJECT_LISTED},
    {METHOD_GET, "/v1/scaling/policy/", SUBJECT_SCALING_POLICY},
    {METHOD_GET, "/v1/services", SUBJECT_LISTED},
    {METHOD_GET, "/v1/service/:name", SUBJECT_LISTED},
    {METHOD_GET, "/v1/why/services", SUBJECT_LISTED},
    {METHOD_GET, "/v1/why/allocation/", SUBJECT_ALLOCATION},
    {METHOD_GET, "/v1/why/job/", SUBJECT_NAMED},
    {METHOD_GET, "/v1/why/service/", SUBJECT_NAMED},
    {METHOD_ANY, "/v1/jobs/parse", SUBJECT_NAMED},
    {METHOD_ANY, "/v1/job/*id", SUBJECT_NAMED},
    {METHOD_ANY, "/v1/job/*id/", SUBJECT_NAMED},
    {METHOD_ANY, "/v1/service/", SUBJECT_NAMED},
    {METHOD_ANY, "/v1/allocation/", SUBJECT_ALLOCATION},
    {METHOD_ANY, "/v1/client/allocation/", SUBJECT_ALLOCATION},
    {METHOD_ANY, "/v1/client/fs/", SUBJECT_ALLOCATION},
    {METHOD_ANY, "/v1/deployment/", SUBJECT_DEPLOYMENT},
    {METHOD_ANY, "/v1/evaluation/", SUBJECT_EVALUATION},
};

static enum subject subject_of(const struct http_request *request)
{
    const char *pattern = request->route->pattern;
    for (size_t i = 0; i < ARRAY_LEN(subjects); i++) {
        const char *rest = text_after(pattern, subjects[i].pattern);
        if (subjects[i].methods & request->method && rest && (!*rest || rest[-1] == '/'))
            return subjects[i].subject;
    }
    return SUBJECT_UNKNOWN;
}

/* One request on its way to a verdict. */
struct hearing {
    const struct http_request *request;
    const struct nomad_api *api;
    const struct rights *rights;
    const struct need *need;
    struct error *refusal;
};

static bool lacks(const struct hearing *hearing, const char *what, const char *where)
{
    error_set(hearing->refusal, "the token lacks %s%s", what, where);
    return false;
}

/* The refusal does not name the namespace, which the caller may have no right to learn. */
static bool allowed_in(const struct hearing *hearing, const char *namespace)
{
    return rights_allow(hearing->rights, RULE_NAMESPACE, namespace, hearing->need->capabilities) ||
           lacks(hearing, hearing->need->name, " in that namespace");
}

/* A write sees the pending view, and a read the durable one, so either may be what is touched. */
static const void *find_stored(const struct hearing *hearing, const struct table *table)
{
    if (!hearing->api->server)
        return NULL;
    const struct store *store = server_store(hearing->api->server);
    const char *id = text_or_empty(http_param(hearing->request, "id"));
    const void *record = state_get(store_durable(store), table, KEY(id));
    return record ? record : state_get(store_pending(store), table, KEY(id));
}

/* A command in a task without its own file system is a command on the node. */
static bool may_enter_task(const struct hearing *hearing, const struct allocation *allocation)
{
    if (rights_allow(hearing->rights, RULE_NAMESPACE, allocation->namespace, CAN_EXEC_ON_NODE))
        return true;
    const char *name = http_query(hearing->request, "task");
    const struct task_group *group = job_find_group(allocation->job, allocation->task_group);
    if (!group)
        return false;
    vec_each (task, &group->tasks)
        if (text_equal(text_or(name, task->name), task->name) && !driver_isolates_files(task->driver))
            return lacks(hearing, "alloc-node-exec", ", which a task without isolation takes");
    return true;
}

static bool judge_allocation(const struct hearing *hearing)
{
    const struct node_runtime *node = hearing->api->node;
    const struct allocation_runner *runner =
        node ? node_runtime_find(node, http_param(hearing->request, "id"), NULL) : NULL;
    const struct allocation *allocation =
        runner ? runner->state->allocation : find_stored(hearing, &allocations_table);
    return !allocation ||
           (allowed_in(hearing, allocation->namespace) &&
            (hearing->request->route->permission != MAY_EXEC || may_enter_task(hearing, allocation)));
}

static bool may_mount_volumes(const struct hearing *hearing, const struct job *job)
{
    vec_each (group, &job->groups) {
        vec_each (entry, &group->volumes) {
            const struct volume_request *volume = &entry->value;
            if (text_equal(volume->type, "csi") || /* Refused by name, later. */
                rights_allow(hearing->rights, RULE_HOST_VOLUME, volume->source,
                             volume->read_only ? CAN_READ : CAN_WRITE))
                continue;
            error_set(hearing->refusal, "the token lacks %s on host volume \"%s\"",
                      volume->read_only ? "mount-readonly" : "mount-readwrite",
                      text_or_empty(volume->source));
            return false;
        }
    }
    return true;
}

/* The handler decodes the same bytes with the same table, and says what is wrong with a body that has no job.
 */
static bool judge_job_in_body(const struct hearing *hearing)
{
    const struct http_request *request = hearing->request;
    AUTO(job_request_clear) struct job_request body = {0};
    json_decode(&type_job_request, buf_text(&request->body), request->body.len, 0, &body, NULL);
    if (!allowed_in(hearing, job_request_namespace(&body, http_query(request, "namespace"))))
        return false;
    return !body.job || request->route->permission != MAY_SUBMIT_JOB || may_mount_volumes(hearing, body.job);
}

static bool judge_older_job(const struct hearing *hearing)
{
    const struct http_request *request = hearing->request;
    if (!allowed_in(hearing, request_namespace(request)))
        return false;
    if (!hearing->api->server)
        return true;
    struct version_request body = {0};
    json_decode(&type_version_request, buf_text(&request->body), request->body.len, 0, &body, NULL);
    const struct state *state = store_pending(server_store(hearing->api->server));
    const struct listing *listing =
        state_listing(state, request_namespace(request), http_param(request, "id"));
    const struct job *version = listing ? state_job_version(state, listing, body.job_version) : NULL;
    type_clear(&type_version_request, &body);
    return !version || may_mount_volumes(hearing, version);
}

static bool judge_scaling_policy(const struct hearing *hearing)
{
    if (!hearing->api->server)
        return true;
    const struct state *state = store_durable(server_store(hearing->api->server));
    const struct listing *owner;
    return !state_scaling_policy(state, http_param(hearing->request, "id"), &owner) ||
           allowed_in(hearing, owner->namespace);
}

/* What does not exist is "not found" only to a caller who could have been allowed it. */
static bool judge_in_namespace(const struct hearing *hearing)
{
    if (!rights_allow_some(hearing->rights, RULE_NAMESPACE, NULL, hearing->need->capabilities))
        return lacks(hearing, hearing->need->name, "");
    const char *named = request_namespace(hearing->request);
    switch (subject_of(hearing->request)) {
    case SUBJECT_UNKNOWN:
        return false;
    case SUBJECT_NAMED:
        return allowed_in(hearing, named);
    case SUBJECT_LISTED:
        return text_equal(named, "*") || allowed_in(hearing, named);
    case SUBJECT_JOB_IN_BODY:
        return judge_job_in_body(hearing);
    case SUBJECT_OLDER_JOB:
        return judge_older_job(hearing);
    case SUBJECT_ALLOCATION:
        return judge_allocation(hearing);
    case SUBJECT_SCALING_POLICY:
        return judge_scaling_policy(hearing);
    case SUBJECT_DEPLOYMENT: {
        const struct deployment *deployment = find_stored(hearing, &deployments_table);
        return !deployment || allowed_in(hearing, deployment->namespace);
    }
    case SUBJECT_EVALUATION: {
        const struct evaluation *evaluation = find_stored(hearing, &evaluations_table);
        return !evaluation || allowed_in(hearing, evaluation->namespace);
    }
    }
    abort();
}

/* ---- The other permissions ---- */

static bool judge_variables(const struct hearing *hearing)
{
    const char *namespace = request_namespace(hearing->request);
    const char *path = http_param(hearing->request, "id");
    unsigned wanted = hearing->need->capabilities;
    bool allowed = path ? rights_allow_variable(hearing->rights, namespace, path, wanted)
                        : rights_allow_some(hearing->rights, RULE_VARIABLES,
                                            text_equal(namespace, "*") ? NULL : namespace, wanted);
    return allowed || lacks(hearing, hearing->need->name, " on those variables");
}

/* Where the route names no pool, a list is filtered, and a write is judged again by the name in its body. */
static bool judge_pool(const struct hearing *hearing)
{
    const char *name = http_param(hearing->request, "id");
    return (name ? rights_allow : rights_allow_some)(hearing->rights, RULE_NODE_POOL, name,
                                                     hearing->need->capabilities) ||
           lacks(hearing, hearing->need->name, " on that pool");
}

/* NULL and "*" ask for any. */
static bool reaches(const struct rights *rights, const char *namespace)
{
    if (namespace && !text_equal(namespace, "*"))
        return rights_reach_namespace(rights, namespace);
    return rights_allow_some(rights, RULE_NAMESPACE, NULL, CAN_ANYTHING) ||
           rights_allow_some(rights, RULE_VARIABLES, NULL, CAN_ANYTHING);
}

static bool decide(const struct http_request *request, const struct rights *rights, const void *api,
                   struct error *refusal)
{
    int permission = request->route->permission;
    struct hearing hearing = {request, api, rights, &needs[permission], refusal};
    if (rights_manage(rights))
        return true;
    if (rights_are_a_tasks(rights) && request->method == METHOD_GET &&
        text_starts_with(request->route->pattern, "/v1/service"))
        return true;
    if (permission == MAY_SEE_OWN_ACLS)
        return !text_is_empty(rights->grant.accessor_id);
    if (permission == MAY_SEE_NAMESPACE)
        return reaches(rights, http_param(request, "id"));
    if (permission == MAY_READ_EVENTS)
        return event_request_is_allowed(request, rights, refusal);
    if (permission == MAY_SEARCH)
        return reaches(rights, request_namespace(request)) || rights_allow(rights, RULE_NODE, NULL, CAN_READ);
    if (!hearing.need->name) {
        error_set(refusal, "this needs a management token");
        return false;
    }
    if (hearing.need->kind == RULE_NAMESPACE)
        return judge_in_namespace(&hearing);
    if (hearing.need->kind == RULE_VARIABLES)
        return judge_variables(&hearing);
    if (hearing.need->kind == RULE_NODE_POOL)
        return judge_pool(&hearing);
    return rights_allow(rights, hearing.need->kind, NULL, hearing.need->capabilities) ||
           lacks(&hearing, hearing.need->name, "");
}

bool nomad_authorize(struct http_request *request, const struct nomad_api *api)
{
    return request->route->permission == MAY_ANYONE || guard_admit(api->guard, request, decide, api);
}

static const char *namespace_of_work(const struct table *table, const void *record)
{
    if (table == &allocations_table)
        return ((const struct allocation *)record)->namespace;
    if (table == &deployments_table)
        return ((const struct deployment *)record)->namespace;
    return table == &evaluations_table ? ((const struct evaluation *)record)->namespace : NULL;
}

bool request_may_see(const struct http_request *request, const struct table *table, const void *record)
{
    const struct rights *rights = request->identity;
    if (rights_manage(rights))
        return true;
    struct key key = table->keys[BY_KEY](record);
    if (table == &listings_table && request->route->permission == MAY_LIST_SCALING_POLICIES)
        return rights_allow(rights, RULE_NAMESPACE, key.parts[0],
                            needs[MAY_LIST_SCALING_POLICIES].capabilities);
    if (table == &listings_table)
        return rights_allow(rights, RULE_NAMESPACE, key.parts[0],
                            request->route->permission == MAY_LIST_JOBS ? CAN_LIST_JOBS
                                                                        : CAN_LIST_JOBS | CAN_READ_JOB);
    if (table == &variables_table)
        return rights_allow_variable(rights, key.parts[0], key.parts[1], CAN_LIST);
    if (table == &namespaces_table)
        return rights_reach_namespace(rights, key.parts[0]);
    if (table == &nodes_table)
        return rights_allow(rights, RULE_NODE, NULL, CAN_READ);
    if (table == &node_pools_table)
        return rights_allow(rights, RULE_NODE_POOL, key.parts[0], CAN_READ);
    if (table == &acl_policies_table)
        return strmap_get(&rights->grant.policies, key.parts[0]) != NULL;
    if (table == &acl_roles_table)
        return strlist_has(&rights->grant.role_ids, key.parts[0]);
    if (table == &acl_tokens_table)
        return text_equal(rights->grant.accessor_id, key.parts[0]);
    const char *namespace = namespace_of_work(table, record);
    return namespace && rights_allow(rights, RULE_NAMESPACE, namespace, CAN_READ_JOB);
}
