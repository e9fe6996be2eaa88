/* `operator scheduler`: how work is placed. */
#include "model/scheduler_config.h"
#include "base/json.h"
#include "cli/client.h"
#include "cli/output.h"

#include <stdio.h>

#define CONFIG_PATH "/v1/operator/scheduler/configuration"

static int fetch(struct client *client, struct value *answer, struct stored_scheduler_config *stored)
{
    if (client_get(client, answer, CONFIG_PATH) < 0)
        return -1;
    AUTO(buf_clear) struct buf text = {0};
    json_encode(&type_value, value_at(answer, "SchedulerConfig"), 0, &text);
    return json_decode(&type_stored_scheduler_config, text.data, text.len, 0, stored, &client->err);
}

static void warn_of_preemption(const struct scheduler_config *config)
{
    if (scheduler_config_asks_preemption(config))
        fputs("Warning: " NO_PREEMPTION ".\n", stderr);
}

static int get_config(struct client *client)
{
    AUTO(value_clear) struct value answer = {0};
    struct stored_scheduler_config stored = {0};
    if (fetch(client, &answer, &stored) < 0)
        return -1;
    if (wants_format(client->invocation))
        return print_formatted(client->invocation, &answer, &client->err);
    const struct scheduler_config *config = &stored.config;
    struct grid grid = {0};
    grid_row(&grid, "Scheduler Algorithm", enum_name(&type_scheduler_algorithm, config->algorithm));
    grid_row(&grid, "Memory Oversubscription", bool_text(config->oversubscribes_memory));
    grid_row(&grid, "Reject Job Registration", bool_text(config->rejects_jobs));
    grid_row(&grid, "Pause Eval Broker", bool_text(config->pauses_evaluations));
    grid_row(&grid, "Preemption System Scheduler", bool_text(config->preemption.system));
    grid_row(&grid, "Preemption Service Scheduler", bool_text(config->preemption.service));
    grid_row(&grid, "Preemption Batch Scheduler", bool_text(config->preemption.batch));
    grid_row(&grid, "Preemption SysBatch Scheduler", bool_text(config->preemption.sysbatch));
    grid_row(&grid, "Modify Index", int_cell(&answer, "SchedulerConfig.ModifyIndex"));
    grid_print_pairs(&grid);
    warn_of_preemption(config);
    return 0;
}

static int set_config(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(value_clear) struct value answer = {0};
    struct stored_scheduler_config stored = {0};
    if (fetch(client, &answer, &stored) < 0)
        return -1;
    struct scheduler_config *config = &stored.config;
    flag_value(invocation, "check-index", &stored.record.modify_index);
    flag_value(invocation, "scheduler-algorithm", &config->algorithm);
    flag_value(invocation, "memory-oversubscription", &config->oversubscribes_memory);
    flag_value(invocation, "reject-job-registration", &config->rejects_jobs);
    flag_value(invocation, "pause-eval-broker", &config->pauses_evaluations);
    flag_value(invocation, "preempt-system-scheduler", &config->preemption.system);
    flag_value(invocation, "preempt-service-scheduler", &config->preemption.service);
    flag_value(invocation, "preempt-batch-scheduler", &config->preemption.batch);
    flag_value(invocation, "preempt-sysbatch-scheduler", &config->preemption.sysbatch);
    struct short_text index = int_text((int64_t)stored.record.modify_index);
    if (client_put(client, &type_scheduler_config, config, &answer, CONFIG_PATH "?cas=%s", index.text) < 0)
        return -1;
    if (!bool_at(&answer, "Updated"))
        return error_set(&client->err, "nothing was changed: the configuration's modify index is not %s",
                         index.text);
    say("Scheduler configuration updated!\n");
    warn_of_preemption(config);
    return 0;
}

static const struct flag set_flags[] = {
    {"scheduler-algorithm", "NAME", "binpack fills nodes; spread prefers the emptiest.",
     &type_scheduler_algorithm},
    {"memory-oversubscription", NULL, "Let tasks use up to their memory_max."},
    {"reject-job-registration", NULL, "Only management tokens may run, dispatch and scale jobs."},
    {"check-index", "INDEX", "Change it only if this is its modify index.", &type_uint},
    {"pause-eval-broker", NULL, "Refused: muster has no broker to pause."},
    {"preempt-system-scheduler", NULL, "Only stored: muster has no preemption."},
    {"preempt-service-scheduler", NULL, "The same."},
    {"preempt-batch-scheduler", NULL, "The same."},
    {"preempt-sysbatch-scheduler", NULL, "The same."},
    {0},
};

const struct command scheduler_config_commands[] = {
    {
        .name = "operator scheduler get-config",
        .summary = "Show how work is placed",
        .example = "muster operator scheduler get-config",
        .flags = {format_flags, client_flags},
        .ask = get_config,
    },
    {
        .name = "operator scheduler set-config",
        .summary = "Change how work is placed",
        .details =
            "What the flags leave out stays as it is. Allocations that are already placed do not change.",
        .example = "muster operator scheduler set-config -scheduler-algorithm=spread",
        .flags = {set_flags, client_flags},
        .ask = set_config,
    },
    {0},
};
