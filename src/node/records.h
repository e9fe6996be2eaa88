/* What the node keeps on disk about its allocations: enough to carry on without the servers. */
#pragma once

#include "lifecycle/readiness.h"
#include "model/cluster_protocol.h"
#include "node/drivers/driver.h"
#include "store/store.h"

/* A group's own network namespace. It is stored before any of it is made. */
struct group_network {
    char *namespace_path;
    char *pause_container; /* Holds the namespace, when the group has Docker tasks. */
    char *configuration;   /* The CNI plugins' list, as JSON. They must be given the same to undo it. */
    char *result;          /* Their answer. Empty until all have run. */
};

/* Hashes, by which a template's change is told from a repeat. */
struct template_mark {
    uint64_t written; /* Of the file, as it was last written. */
    uint64_t inputs;  /* Of the data that went into it. */
    uint64_t applied; /* Of the file that the task started with, or was last told of. */
};

/* What has been put in a task's directory. */
struct task_preparation {
    uint64_t artifacts_fetched;
    VEC(struct template_mark) templates;
    char *token; /* Of its `identity` block. */
    char *vault_token;
};

struct allocation_record {
    struct record record;
    const struct allocation *allocation; /* As the servers last sent it, with its job. */
    nanos job_submit_time;               /* Names that job in the store. Set by records_save. */
    char *boot_id;                       /* In which the monotonic times below hold. */
    struct allocation_machine machine;
    struct readiness readiness;
    struct allocation_report report;
    MAP(struct driver_network) driver_networks; /* By task. */
    MAP(struct task_preparation) preparations;  /* The same. */
    bool may_hold_slot;                         /* See node/restart_slot.h. */
    struct readiness slot_readiness;
    struct group_network network;
    uint64_t last_reason; /* The highest sequence that one has been given. */
    bool is_abandoned;    /* The servers have forgotten it: once it has ended, so does the node. */
    bool directory_removed;
};

extern const struct type type_allocation_record, type_group_network;
/* Of struct job, and of struct allocation_record. Open a store with them in this order. */
extern const struct table node_jobs_table, node_allocations_table;

/* Commits a copy, with its job if that is new. Returns the index that `done` will be given, or 0. */
uint64_t records_save(struct store *store, const struct allocation_record *record, store_done_fn *done,
                      void *context, struct error *err);
void records_delete(struct store *store, const char *allocation_id);
/* Deletes what a failed write or a damaged record has left: allocations whose IDs are not in `kept`, and jobs
 * that none uses. */
void records_sweep(struct store *store, const struct dict *kept);
/* Its job's record could not be read, so it has a stand-in. */
bool records_lack_job(const struct allocation_record *record);
/* Whether the job has the record's group and tasks. */
int records_check_job(const struct allocation_record *record, const struct job *job, struct error *err);
/* Whether the allocation had a record that could not be read at this start, or has one that lacks its job. */
bool records_were_damaged(const struct store *store, const char *allocation_id);
