#include "api/nomad/allocation_view.h"

static bool is_asked_for(const struct reading *reading, const void *record)
{
    const struct evaluation *evaluation = record;
    const char *status = enum_name(&type_evaluation_status, (int)evaluation->status);
    return text_equal(text_or(http_query(reading->request, "job"), evaluation->job_id), evaluation->job_id) &&
           text_equal(text_or(http_query(reading->request, "status"), status), status);
}

static const struct list_kind evaluation_list = {&evaluations_table, offsetof(struct evaluation, namespace),
                                                 .wanted = is_asked_for, .by_creation = true};

static int list_evaluations(struct reading *reading, struct error *err)
{
    return reading_list(reading, &evaluation_list, err);
}

static int list_job_evaluations(struct reading *reading, UNUSED struct error *err)
{
    struct key job = KEY(reading->namespace, http_param(reading->request, "id"));
    reading_list_of(reading, &evaluation_list,
                    reading_find(reading, &evaluations_table, EVALUATIONS_BY_JOB, job));
    return 0;
}

static int read_evaluation(struct reading *reading, struct error *err)
{
    const struct evaluation *evaluation = reading_get_by_id(reading, &evaluations_table, "eval", err);
    json_write(reading->json, &type_evaluation, evaluation);
    return evaluation ? 0 : -1;
}

static int list_its_allocations(struct reading *reading, UNUSED struct error *err)
{
    struct key evaluation = KEY(http_param(reading->request, "id"));
    reading_list_of(reading, &allocation_list,
                    reading_find(reading, &allocations_table, ALLOCATIONS_BY_EVALUATION, evaluation));
    return 0;
}

const struct route evaluation_routes[] = {
    {METHOD_GET, "/v1/evaluations", MAY_READ_JOB, READ(list_evaluations)},
    {METHOD_GET, "/v1/evaluation/:id", MAY_READ_JOB, READ(read_evaluation)},
    {METHOD_GET, "/v1/evaluation/:id/allocations", MAY_READ_JOB, READ(list_its_allocations)},
    {METHOD_GET, "/v1/job/*id/evaluations", MAY_READ_JOB, READ(list_job_evaluations)},
    {0},
};
