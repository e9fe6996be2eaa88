/* Dispatching a parameterized job, and forcing a periodic one. */
#include "api/nomad/writing.h"
#include "scheduler/children.h"

static const struct listing *find_parent(const struct writing *writing, const struct transaction *tx,
                                         struct error *err)
{
    const struct listing *parent = state_listing(tx->state, writing->namespace, writing->id);
    if (!parent)
        error_of_kind(err, ERROR_NOT_FOUND, "job not found");
    return parent;
}

static int dispatch_job(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct dispatch *body = writing->body;
    if (writing_check_id(writing, body->job_id, err) < 0)
        return -1;
    const struct listing *parent = find_parent(writing, tx, err);
    if (!parent)
        return writing_refuse(writing);
    text_set(&body->idempotency_token,
             text_or(http_query(writing->request, "idempotency_token"), body->idempotency_token));
    writing->result = record_ref(job_dispatch(tx, parent, body, &writing->outcome, err));
    return writing->result ? 0 : writing_refuse(writing);
}

static void answer_for_child(const struct writing *writing, struct json_writer *json)
{
    const struct listing *child = writing->result;
    json_string(json_key(json, "DispatchedJobID"), child->id);
    json_uint(json_key(json, "JobCreateIndex"), child->record.create_index);
}

static int force_launch(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct listing *parent = find_parent(writing, tx, err);
    return parent && periodic_force(tx, parent, &writing->outcome, err) == 0 ? 0 : writing_refuse(writing);
}

const struct route job_child_routes[] = {
    {METHOD_WRITE, "/v1/job/*id/dispatch", MAY_DISPATCH_JOB,
     WRITE(&type_dispatch, dispatch_job, answer_for_child, .adds_work = true)},
    {METHOD_WRITE, "/v1/job/*id/periodic/force", MAY_FORCE_LAUNCH, WRITE(NULL, force_launch)},
    {0},
};
