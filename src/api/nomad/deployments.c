#include "api/nomad/allocation_view.h"
#include "api/nomad/requests.h"
#include "api/nomad/writing.h"

static int list_deployments(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&deployments_table, offsetof(struct deployment, namespace),
                                          .by_creation = true};
    return reading_list(reading, &kind, err);
}

static int read_deployment(struct reading *reading, struct error *err)
{
    const struct deployment *deployment = reading_get_by_id(reading, &deployments_table, "deployment", err);
    json_write(reading->json, &type_deployment, deployment);
    return deployment ? 0 : -1;
}

static bool is_in_deployment(const struct reading *reading, const void *record)
{
    return text_equal(((const struct allocation *)record)->deployment_id, http_param(reading->request, "id"));
}

static int list_its_allocations(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&allocations_table, 0, write_allocation_stub, is_in_deployment};
    const struct deployment *deployment = reading_get_by_id(reading, &deployments_table, "deployment", err);
    if (!deployment)
        return -1;
    struct key job = KEY(deployment->namespace, deployment->job_id);
    reading_list_of(reading, &kind, reading_find(reading, &allocations_table, ALLOCATIONS_BY_JOB, job));
    return 0;
}

static struct cursor find_job_deployments(struct reading *reading)
{
    return reading_find(reading, &deployments_table, DEPLOYMENTS_BY_JOB,
                        KEY(reading->namespace, http_param(reading->request, "id")));
}

/* Newest first. Those of a purged job of that name come only with ?all=. */
static int list_job_deployments(struct reading *reading, UNUSED struct error *err)
{
    const struct listing *listing = reading_get_job(reading, NULL);
    bool all = !listing || http_query_flag(reading->request, "all");
    AUTO(free_vec) VEC(const struct deployment *) found = {0};
    cursor_each (deployment, struct deployment, find_job_deployments(reading))
        if (all || deployment->job_create_index == listing->record.create_index)
            vec_push(&found, deployment);
    json_begin_array(reading->json);
    while (found.len > 0)
        json_write(reading->json, &type_deployment, found.items[--found.len]);
    json_end_array(reading->json);
    return 0;
}

static int read_latest_deployment(struct reading *reading, UNUSED struct error *err)
{
    const struct listing *listing = reading_get_job(reading, NULL);
    find_job_deployments(reading);
    json_write(reading->json, &type_deployment,
               listing ? state_latest_deployment(reading->state, listing) : NULL);
    return 0;
}

static int promote(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct deployment_request *body = writing->body;
    if (writing_check_id(writing, body->deployment_id, err) < 0)
        return -1;
    if (!body->all && body->groups.len == 0)
        return error_of_kind(err, ERROR_INVALID, "say what to promote: set All, or list Groups");
    return deployment_promote(tx, writing->id, body->all ? NULL : &body->groups, &writing->outcome, err);
}

static int pause_or_resume(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct deployment_request *body = writing->body;
    if (writing_check_id(writing, body->deployment_id, err) < 0)
        return -1;
    return deployment_pause(tx, writing->id, body->pause, &writing->outcome, err);
}

static int fail(struct writing *writing, struct transaction *tx, struct error *err)
{
    return deployment_fail(tx, writing->id, &writing->outcome, err);
}

static int set_health(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct deployment_request *body = writing->body;
    if (writing_check_id(writing, body->deployment_id, err) < 0)
        return -1;
    return deployment_set_health(tx, writing->id, &body->healthy, &body->unhealthy, &writing->outcome, err);
}

static void answer(const struct writing *writing, struct json_writer *json)
{
    const struct outcome *outcome = &writing->outcome;
    json_uint(json_key(json, "DeploymentModifyIndex"), writing->index);
    json_write(json_key(json, "RevertedJobVersion"), &type_uint,
               outcome->reverted ? &outcome->reverted_version : NULL);
}

#define CHANGE(function) MAY_SUBMIT_JOB, WRITE(&type_deployment_request, function, answer)

const struct route deployment_routes[] = {
    {METHOD_GET, "/v1/deployments", MAY_READ_JOB, READ(list_deployments)},
    {METHOD_GET, "/v1/deployment/:id", MAY_READ_JOB, READ(read_deployment)},
    {METHOD_GET, "/v1/deployment/allocations/:id", MAY_READ_JOB, READ(list_its_allocations)},
    {METHOD_GET, "/v1/job/*id/deployments", MAY_READ_JOB, READ(list_job_deployments)},
    {METHOD_GET, "/v1/job/*id/deployment", MAY_READ_JOB, READ(read_latest_deployment)},
    {METHOD_WRITE, "/v1/deployment/promote/:id", CHANGE(promote)},
    {METHOD_WRITE, "/v1/deployment/pause/:id", CHANGE(pause_or_resume)},
    {METHOD_WRITE, "/v1/deployment/fail/:id", CHANGE(fail)},
    {METHOD_WRITE, "/v1/deployment/allocation-health/:id", CHANGE(set_health)},
    {0},
};
