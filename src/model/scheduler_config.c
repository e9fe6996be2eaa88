#include "model/scheduler_config.h"

const struct type type_scheduler_algorithm = ENUM_TYPE("binpack", "spread");

#define AT(member) offsetof(struct preemption_config, member)
static const struct field preemption_fields[] = {
    {"SystemSchedulerEnabled", "system_scheduler_enabled", &type_bool, AT(system)},
    {"SysBatchSchedulerEnabled", "sysbatch_scheduler_enabled", &type_bool, AT(sysbatch)},
    {"BatchSchedulerEnabled", "batch_scheduler_enabled", &type_bool, AT(batch)},
    {"ServiceSchedulerEnabled", "service_scheduler_enabled", &type_bool, AT(service)},
    {0},
};
#undef AT
static const struct type type_preemption_config = STRUCT_TYPE(struct preemption_config, preemption_fields);

#define AT(member) offsetof(struct scheduler_config, member)
static const struct field config_fields[] = {
    {"SchedulerAlgorithm", "scheduler_algorithm", &type_scheduler_algorithm, AT(algorithm)},
    {"PreemptionConfig", "preemption_config", &type_preemption_config, AT(preemption), .flags = FIELD_BLOCK},
    {"MemoryOversubscriptionEnabled", "memory_oversubscription_enabled", &type_bool,
     AT(oversubscribes_memory)},
    {"RejectJobRegistration", "reject_job_registration", &type_bool, AT(rejects_jobs)},
    {"PauseEvalBroker", "pause_eval_broker", &type_bool, AT(pauses_evaluations)},
    {0},
};
#undef AT
const struct type type_scheduler_config = STRUCT_TYPE(struct scheduler_config, config_fields);

static const struct field stored_fields[] = {
    {"Config", NULL, &type_scheduler_config, offsetof(struct stored_scheduler_config, config),
     .flags = FIELD_INLINE},
    RECORD_FIELDS,
    {0},
};
const struct type type_stored_scheduler_config = STRUCT_TYPE(struct stored_scheduler_config, stored_fields);

bool scheduler_config_asks_preemption(const struct scheduler_config *config)
{
    return !type_is_empty(&type_preemption_config, &config->preemption);
}

struct stored_scheduler_config *scheduler_config_record(const struct scheduler_config *config)
{
    struct stored_scheduler_config *stored = record_new(&type_stored_scheduler_config);
    stored->config = *config;
    return stored;
}
