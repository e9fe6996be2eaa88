/* The scheduler's configuration. */
#include "api/nomad/reading.h"
#include "api/nomad/writing.h"

static int read_config(struct reading *reading, UNUSED struct error *err)
{
    const void *stored = reading_get(reading, &scheduler_config_table, SCHEDULER_CONFIG_KEY);
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_write(json_key(json, "SchedulerConfig"), &type_stored_scheduler_config,
               stored ? stored : &(struct stored_scheduler_config){0});
    json_uint(json_key(json, "Index"), reading->index);
    json_uint(json_key(json, "LastContact"), 0);
    json_bool(json_key(json, "KnownLeader"), true);
    json_string(json_key(json, "NextToken"), "");
    json_end_object(json);
    return 0;
}

static int put_config(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct scheduler_config *config = writing->body;
    if (config->pauses_evaluations)
        return error_of_kind(err, ERROR_INVALID, "muster does not support PauseEvalBroker");
    const struct record *current = state_get(tx->state, &scheduler_config_table, SCHEDULER_CONFIG_KEY);
    uint64_t actual = current ? current->modify_index : 0, expected = actual;
    if (http_query_as(writing->request, "cas", &type_uint, &expected, err) < 0)
        return -1;
    if (expected != actual)
        return 0;
    struct stored_scheduler_config *stored = scheduler_config_record(config);
    writing->result = record_ref(stored);
    batch_put(&tx->batch, &scheduler_config_table, stored);
    return 0;
}

static void answer_for_config(const struct writing *writing, struct json_writer *json)
{
    json_bool(json_key(json, "Updated"), writing->result != NULL);
    if (scheduler_config_asks_preemption(writing->body))
        json_string(json_key(json, "Warnings"), NO_PREEMPTION);
}

const struct route scheduler_config_routes[] = {
    {METHOD_GET, "/v1/operator/scheduler/configuration", MAY_READ_OPERATOR, READ(read_config)},
    {METHOD_WRITE, "/v1/operator/scheduler/configuration", MAY_WRITE_OPERATOR,
     WRITE(&type_scheduler_config, put_config, answer_for_config, .has_no_evaluation = true)},
    {0},
};
