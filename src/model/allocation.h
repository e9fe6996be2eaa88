/* An allocation: one instance of a job's group, on one node.
 *
 * The servers write what is desired and the node reports what is so. A million must fit in memory, so
 * nothing is kept that the API can derive: Resources, TaskResources, SharedResources, the Networks
 * lists, Metrics, and an event's older fields (from its Details). Times are wall-clock. */
#pragma once

#include "base/record.h"
#include "model/placement.h"

struct job;
struct task_group;

enum desired_status {
    DESIRED_RUN,
    DESIRED_STOP,
    DESIRED_EVICT
};

enum client_status {
    CLIENT_PENDING,
    CLIENT_RUNNING,
    CLIENT_COMPLETE,
    CLIENT_FAILED,
    CLIENT_LOST,
    CLIENT_UNKNOWN /* Its node is cut off, and may come back. */
};

enum task_status {
    TASK_PENDING,
    TASK_RUNNING,
    TASK_DEAD
};

struct task_event {
    char *type; /* Nomad's: "Received", "Started", "Terminated"... */
    nanos time;
    char *display_message;
    struct strmap details;
    int64_t exit_code, signal;
    bool fails_task;
};

struct task_state {
    enum task_status state;
    bool failed;
    int64_t restarts;
    nanos last_restart, started_at, finished_at;
    VEC(struct task_event) events; /* Oldest first. */
};

struct task_states {
    MAP_OF(struct task_state);
};

struct allocated_port {
    char *label;
    int64_t value; /* On the host. */
    int64_t to;    /* As the job gives it: 0 for none, -1 for the same as `value`. */
    char *host_ip;
    char *host_network; /* NULL for the default one. */
    char *task;         /* Set when it comes from that task's `resources.network`. */
    bool is_static;
};

struct allocated_ports {
    VEC_OF(struct allocated_port);
};

struct core_ids {
    VEC_OF(int64_t);
};

struct allocated_task {
    struct allocated_cpu {
        int64_t shares; /* MHz */
        struct core_ids cores;
    } cpu;
    struct allocated_memory {
        int64_t mb, max_mb;
    } memory;
};

struct allocated_resources {
    MAP(struct allocated_task) tasks;
    struct allocated_shared {
        int64_t disk_mb;
        struct allocated_ports ports; /* The group's and its tasks'. */
    } shared;
};

enum health_verdict {
    VERDICT_NONE,
    VERDICT_HEALTHY,
    VERDICT_UNHEALTHY
};

struct allocation_deployment {
    bool *healthy; /* NULL until there is a verdict: see allocation_verdict. */
    bool canary;   /* Cleared by promotion. */
    nanos timestamp;
    uint64_t modify_index;
    char *reason; /* Why it is unhealthy: which check, with its output. */
};

struct reschedule_event {
    nanos time;
    char *previous_allocation, *previous_node;
    nanos delay;
};

struct reschedule_tracker {
    VEC(struct reschedule_event) events;
};

/* What an operator asked for. */
struct desired_transition {
    bool migrate, no_shutdown_delay;
};

struct network_status {
    char *interface_name, *address;
};

struct allocation {
    struct record record;
    char *id, *namespace, *job_id, *task_group;
    char *name; /* "job.group[index]" */
    char *node_id, *node_name, *eval_id;

    /* `job_index` is the version's JobModifyIndex, which no two versions of any jobs ever share, even
     * across a purge. Only it is stored or sent; whoever loads an allocation restores `job` by it. */
    const struct job *job;
    uint64_t job_index;

    struct allocated_resources resources;
    struct placement_note placement;

    enum desired_status desired_status;
    char *desired_description;
    struct desired_transition desired_transition;
    /* Allocations that must end before this one may start. Its node is not told of it until then. */
    struct strlist waits_for;
    uint64_t alloc_modify_index; /* The last change that its node must hear of. */

    enum client_status client_status;
    char *client_description;
    bool may_still_run; /* It is lost, and its node has not yet confirmed the end. */
    nanos lost_at;      /* While it is unknown: when it is given up. */
    struct task_states task_states;
    struct network_status *network_status;

    /* An in-place update may move it to a new deployment, which wants a new verdict. */
    char *deployment_id;
    struct allocation_deployment *deployment_status;
    bool was_serving; /* When it was last updated in place. It still is, unless the verdict says otherwise. */
    bool awaits_verdict; /* It came from another node outside any deployment: `migrate` says when it is up. */
    bool hands_over;     /* Its node is draining, and it runs until its successor is up. */

    char *previous_allocation, *next_allocation, *followup_eval_id;
    struct reschedule_tracker *reschedule_tracker;
    nanos restart_slot_until; /* Until then it may be down for a planned restart. */

    nanos create_time, modify_time;
    nanos updated_at, stopped_at; /* When it was last updated in place; and told to stop, or given up. */
};

extern const struct type type_allocation, type_desired_status, type_client_status, type_task_event,
    type_task_state, type_task_states, type_allocated_port, type_allocated_task, type_allocated_resources,
    type_core_ids, type_allocation_deployment, type_reschedule_tracker, type_network_status;

/* Complete, failed or lost: nothing of it runs, and that never changes. */
bool client_status_has_ended(enum client_status status);
bool allocation_has_ended(const struct allocation *allocation);
/* Told to stop, or ended. */
bool allocation_is_terminal(const struct allocation *allocation);

/* It is still meant to run although it has a successor: it hands over, or its node was cut off. */
bool allocation_is_superseded(const struct allocation *allocation);

/* Its ports and resources are taken until its node has reported the end. */
bool allocation_holds_resources(const struct allocation *allocation);
/* It waits for others to end, so its node has never heard of it. */
bool allocation_is_held_back(const struct allocation *allocation);
/* Whether `awaited`, which may be NULL, still keeps `waiter` from starting. */
bool allocation_must_wait(const struct allocation *waiter, const struct allocation *awaited);
/* As far as the servers know it is up, so that stopping it would use some of its group's budget. */
bool allocation_is_serving(const struct allocation *allocation, nanos now);

/* In its own version of the job. */
const struct task_group *allocation_group(const struct allocation *allocation);
/* The number in its name: NOMAD_ALLOC_INDEX. */
int64_t allocation_index(const struct allocation *allocation);
/* NULL when it has no port of that label. */
const struct allocated_port *allocation_port(const struct allocation *allocation, const char *label);

bool allocation_is_canary(const struct allocation *allocation);
enum health_verdict allocation_verdict(const struct allocation *allocation);
void allocation_set_verdict(struct allocation *allocation, enum health_verdict verdict, const char *reason,
                            nanos now);

enum {
    TASK_EVENTS_MAX = 10
};

/* Appends an event, dropping the oldest past TASK_EVENTS_MAX, and returns it for more details. */
struct task_event *task_state_add_event(struct task_state *state, const char *type, nanos time,
                                        const char *display_message);
