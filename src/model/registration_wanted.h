/* The one function from an allocation's view to the entries that should exist. */
#pragma once

#include "model/job_service.h"
#include "model/registration.h"
#include "model/registration_view.h"

/* What a check means to its allocation, which no registry needs to know. */
struct check_role {
    enum on_update on_update;
    char *task; /* Whose health it stands for, and who is restarted. NULL for the whole group. */
    /* When that task started, or the latest of the group's main tasks. 0 before any has. */
    nanos run;
    bool run_is_whole; /* No task that it stands for is waiting to start. */
    int64_t restart_limit;
    nanos restart_grace;
    bool restart_ignores_warnings;
};

struct wanted_entry {
    struct registration registration; /* Marked. Each check has its initial status. */
    enum service_provider provider;
    char *task;                   /* NULL for a service of the group. */
    VEC(struct check_role) roles; /* For the entry's checks, and then its sidecar's. */
};

/* A service that is due, but cannot be registered as it is declared. */
struct wanted_problem {
    char *task;
    char *message;
    char *service;
};

struct wanted_entries {
    VEC(struct wanted_entry) entries;
    VEC(struct wanted_problem) problems;
};

void registration_derive(const struct allocation_view *view, struct wanted_entries *out);

/* The entry of the service whose sidecar that task is, whether or not it is due: a sidecar starts before
 * its service and stops after it. False when the task is no sidecar, or the entry has a problem. */
bool registration_derive_for_sidecar(const struct allocation_view *view, const struct task *task,
                                     struct wanted_entries *out);

/* The check that roles.items[at] belongs to. */
struct health_check *wanted_entry_check(const struct wanted_entry *entry, size_t at);
void wanted_entry_clear(struct wanted_entry *entry);
void wanted_entries_clear(struct wanted_entries *wanted);
