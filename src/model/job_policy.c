#include "model/job_policy.h"

#include "model/job_tables.h"

static const struct type type_restart_mode = ENUM_TYPE("fail", "delay");
static const struct type type_delay_function = ENUM_TYPE("constant", "exponential", "fibonacci");
static const struct type type_health_source = ENUM_TYPE("", "checks", "task_states", "manual");

/* The defaults of these two depend on the job's type: see job_canonicalize.c. */
#define AT(member) offsetof(struct restart_policy, member)
static const struct field restart_policy_fields[] = {
    {"Interval", "interval", &type_duration, AT(interval), .flags = FIELD_OPTIONAL},
    {"Attempts", "attempts", &type_int, AT(attempts), .flags = FIELD_OPTIONAL},
    {"Delay", "delay", &type_duration, AT(delay), .flags = FIELD_OPTIONAL},
    {"Mode", "mode", &type_restart_mode, AT(mode), .flags = FIELD_OPTIONAL},
    {"RenderTemplates", "render_templates", &type_bool, AT(render_templates),
     .flags = FIELD_OPTIONAL | FIELD_DESTRUCTIVE},
    {0},
};
#undef AT
const struct type type_restart_policy = STRUCT_TYPE_WITH_UNSET(struct restart_policy, restart_policy_fields);

#define AT(member) offsetof(struct reschedule_policy, member)
static const struct field reschedule_policy_fields[] = {
    {"Attempts", "attempts", &type_int, AT(attempts), .flags = FIELD_OPTIONAL},
    {"Interval", "interval", &type_duration, AT(interval), .flags = FIELD_OPTIONAL},
    {"Delay", "delay", &type_duration, AT(delay), .flags = FIELD_OPTIONAL},
    {"DelayFunction", "delay_function", &type_delay_function, AT(delay_function), .flags = FIELD_OPTIONAL},
    {"MaxDelay", "max_delay", &type_duration, AT(max_delay), .flags = FIELD_OPTIONAL},
    {"Unlimited", "unlimited", &type_bool, AT(unlimited), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_reschedule_policy =
    STRUCT_TYPE_WITH_UNSET(struct reschedule_policy, reschedule_policy_fields);

#define AT(member) offsetof(struct update_strategy, member)
static const struct field update_strategy_fields[] = {
    {"Stagger", "stagger", &type_duration, AT(stagger), .flags = FIELD_OPTIONAL, .fallback = "30s"},
    {"MaxParallel", "max_parallel", &type_int, AT(max_parallel), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"HealthCheck", "health_check", &type_health_source, AT(health_check), .flags = FIELD_OPTIONAL,
     .fallback = "checks"},
    {"MinHealthyTime", "min_healthy_time", &type_duration, AT(min_healthy_time), .flags = FIELD_OPTIONAL,
     .fallback = "10s"},
    {"HealthyDeadline", "healthy_deadline", &type_duration, AT(healthy_deadline), .flags = FIELD_OPTIONAL,
     .fallback = "5m"},
    {"ProgressDeadline", "progress_deadline", &type_duration, AT(progress_deadline), .flags = FIELD_OPTIONAL,
     .fallback = "10m"},
    {"Canary", "canary", &type_int, AT(canary), .flags = FIELD_OPTIONAL},
    {"AutoRevert", "auto_revert", &type_bool, AT(auto_revert), .flags = FIELD_OPTIONAL},
    {"AutoPromote", "auto_promote", &type_bool, AT(auto_promote), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_update_strategy =
    STRUCT_TYPE_WITH_UNSET(struct update_strategy, update_strategy_fields);

#define AT(member) offsetof(struct migrate_strategy, member)
static const struct field migrate_strategy_fields[] = {
    {"MaxParallel", "max_parallel", &type_int, AT(max_parallel), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"HealthCheck", "health_check", &type_health_source, AT(health_check), .flags = FIELD_OPTIONAL,
     .fallback = "checks"},
    {"MinHealthyTime", "min_healthy_time", &type_duration, AT(min_healthy_time), .flags = FIELD_OPTIONAL,
     .fallback = "10s"},
    {"HealthyDeadline", "healthy_deadline", &type_duration, AT(healthy_deadline), .flags = FIELD_OPTIONAL,
     .fallback = "5m"},
    {0},
};
#undef AT
const struct type type_migrate_strategy =
    STRUCT_TYPE_WITH_UNSET(struct migrate_strategy, migrate_strategy_fields);

#define AT(member) offsetof(struct disconnect_strategy, member)
static const struct field disconnect_strategy_fields[] = {
    {"LostAfter", "lost_after", &type_duration, AT(lost_after), .flags = FIELD_OPTIONAL},
    {"StopOnClientAfter", "stop_on_client_after", &type_duration, AT(stop_on_client_after),
     .flags = FIELD_OPTIONAL},
    {"Replace", "replace", &type_bool, AT(replace), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Reconcile", "reconcile", &type_string, AT(reconcile), .flags = FIELD_OPTIONAL,
     .fallback = "best_score"},
    {0},
};
#undef AT
const struct type type_disconnect_strategy =
    STRUCT_TYPE_WITH_UNSET(struct disconnect_strategy, disconnect_strategy_fields);

#define AT(member) offsetof(struct scaling_policy, member)
static const struct field scaling_policy_fields[] = {
    {"Min", "min", &type_int, AT(min), .flags = FIELD_OPTIONAL},
    {"Max", "max", &type_int, AT(max), .flags = FIELD_OPTIONAL},
    {"Policy", "policy", &type_value, AT(policy), .flags = FIELD_BLOCK},
    {"Enabled", "enabled", &type_bool, AT(enabled), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Type", "type", &type_string, AT(type)},
    {"ID", NULL, &type_string, AT(id), .flags = FIELD_NOT_COMPARED},
    {"Namespace", NULL, &type_string, AT(namespace), .flags = FIELD_NOT_COMPARED},
    {"Target", NULL, &type_strmap, AT(target), .flags = FIELD_NOT_COMPARED | NULLABLE},
    {"CreateIndex", NULL, &type_uint, AT(create_index), .flags = FIELD_NOT_COMPARED},
    {"ModifyIndex", NULL, &type_uint, AT(modify_index), .flags = FIELD_NOT_COMPARED},
    {0},
};
#undef AT
const struct type type_scaling_policy = STRUCT_TYPE_WITH_UNSET(struct scaling_policy, scaling_policy_fields);
