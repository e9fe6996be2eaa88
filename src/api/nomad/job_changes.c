/* Changes to a job that is already there. */
#include "api/nomad/job_submit.h"
#include "api/nomad/requests.h"
#include "api/nomad/vault_check.h"

static int deregister(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct http_request *request = writing->request;
    struct job_removal removal = {
        .namespace = writing->namespace,
        .id = writing->id,
        .purge = http_query_flag(request, "purge"),
        .no_shutdown_delay = http_query_flag(request, "no_shutdown_delay"),
    };
    if (http_query_as(request, "eval_priority", &type_int, &removal.eval_priority, err) < 0 ||
        check_eval_priority(removal.eval_priority, err) < 0)
        return -1;
    /* As in Nomad, removing a job that is not there succeeds. */
    if (!state_listing(tx->state, removal.namespace, removal.id))
        return 0;
    return job_deregister(tx, &removal, &writing->outcome, err);
}

static int revert(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct version_request *body = writing->body;
    if (writing_check_id(writing, body->job_id, err) < 0)
        return -1;
    return job_revert(tx, writing->namespace, writing->id, body->job_version, body->prior_version,
                      &writing->outcome, err);
}

static struct vault_claim claim_of_older_job(const struct http_request *request, const struct nomad_api *api)
{
    AUTO(version_request_clear) struct version_request body = {0};
    json_decode(&type_version_request, buf_text(&request->body), request->body.len, 0, &body, NULL);
    const struct state *state = store_pending(server_store(api->server));
    const struct listing *listing =
        state_listing(state, request_namespace(request), http_param(request, "id"));
    return (struct vault_claim){listing ? record_ref(state_job_version(state, listing, body.job_version))
                                        : NULL,
                                TAKE(body.vault_token)};
}

static void serve_reversion(struct http_request *request, void *api)
{
    serve_if_vault_allows(request, api, claim_of_older_job, serve_write);
}

static int set_stable(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct version_request *body = writing->body;
    if (writing_check_id(writing, body->job_id, err) < 0)
        return -1;
    return job_set_stable(tx, writing->namespace, writing->id, body->job_version, body->stable, err);
}

static int evaluate(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct version_request *body = writing->body;
    if (writing_check_id(writing, body->job_id, err) < 0)
        return -1;
    return job_evaluate(tx, writing->namespace, writing->id, body->options.force_reschedule,
                        &writing->outcome, err);
}

static int scale(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct scale_request *body = writing->body;
    const char *group = strmap_get(&body->target, "Group");
    if (writing_check_id(writing, strmap_get(&body->target, "Job"), err) < 0)
        return -1;
    if (text_is_empty(group))
        return error_of_kind(err, ERROR_INVALID, "missing task group name for scaling action");
    return job_scale(tx, writing->namespace, writing->id, group, &body->event, &writing->outcome, err);
}

const struct route job_change_routes[] = {
    {METHOD_DELETE, "/v1/job/*id", MAY_SUBMIT_JOB, WRITE(NULL, deregister, answer_for_job)},
    {METHOD_WRITE, "/v1/job/*id/evaluate", MAY_SUBMIT_JOB,
     WRITE(&type_version_request, evaluate, answer_for_job)},
    {METHOD_WRITE, "/v1/job/*id/revert", MAY_SUBMIT_JOB, serve_reversion,
     &(const struct writer){&type_version_request, revert, answer_for_job, .adds_work = true}},
    {METHOD_WRITE, "/v1/job/*id/scale", MAY_SCALE_JOB,
     WRITE(&type_scale_request, scale, answer_for_job, .adds_work = true)},
    {METHOD_WRITE, "/v1/job/*id/stable", MAY_SUBMIT_JOB, WRITE(&type_version_request, set_stable)},
    {0},
};
