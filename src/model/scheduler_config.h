/* The choices about placement that an operator can change while the cluster runs. */
#pragma once

#include "base/error.h"
#include "base/record.h"

#define NO_PREEMPTION "muster has no preemption: these settings are stored, and nothing is ever evicted"

enum scheduler_algorithm {
    ALGORITHM_BINPACK,
    ALGORITHM_SPREAD
};

/* Zeroed, it is the default. It owns no memory. */
struct scheduler_config {
    enum scheduler_algorithm algorithm;
    bool oversubscribes_memory;
    bool rejects_jobs;
    bool pauses_evaluations; /* Refused. */
    struct preemption_config {
        bool system, sysbatch, batch, service; /* Kept only so that tools read back what they wrote. */
    } preemption;
};

struct stored_scheduler_config {
    struct record record;
    struct scheduler_config config;
};

extern const struct type type_scheduler_algorithm, type_scheduler_config, type_stored_scheduler_config;

bool scheduler_config_asks_preemption(const struct scheduler_config *config);
/* The caller gets the only reference. */
struct stored_scheduler_config *scheduler_config_record(const struct scheduler_config *config);
