/* The node role: runs the allocations that the servers place on this machine, and reports on them.
 *
 * Use it from the loop thread only. Callbacks never run before the call that was given them returns.
 * Every allocation is named by its whole ID. One that this node does not have is ERROR_NOT_FOUND. */
#pragma once

#include "node/node_config.h"

struct allocation;
struct drivers;
struct node;
struct node_runtime;
struct server_link;
struct services;

/* Everything here is borrowed, and outlives the runtime. */
struct node_options {
    const struct node_config *config;
    const char *data_dir;
    const char *name; /* Empty for the host's name. */
    const char *region;
    const char *datacenter;
    const char *http_address; /* As advertised: "host:port". */
    bool dev_mode;            /* A clean shutdown stops all tasks, and withdraws their services. */
    struct server_link *servers;

    /* Called once, when the stored allocations are restored and a server has accepted the node. */
    void (*ready)(void *context);
    void *context;
};

/* Opens the node's store, reads or makes its identity (which it gives to `servers`), and fingerprints
 * the machine. Nothing runs until node_runtime_start. */
struct node_runtime *node_runtime_open(const struct node_options *options, struct error *err);

/* Restores the stored allocations and joins the servers. Both arguments outlive the runtime's stop. */
void node_runtime_start(struct node_runtime *runtime, struct drivers *drivers, struct services *services);

/* Calls `stopped` once the node's state is on disk. Tasks run on, except in dev mode. */
void node_runtime_stop(struct node_runtime *runtime, void (*stopped)(void *context), void *context);
void node_runtime_free(struct node_runtime *runtime);

/* What the node tells the servers about itself. Valid until the next turn of the loop. */
const struct node *node_runtime_self(const struct node_runtime *runtime);
/* Where other parts of the node may keep files: <data_dir>/client. */
const char *node_runtime_state_dir(const struct node_runtime *runtime);

/* The allocation as this node last heard of it, or NULL. */
const struct allocation *node_runtime_allocation(const struct node_runtime *runtime, const char *id);
/* The allocation's directory, which the caller frees. */
char *node_runtime_directory(const struct node_runtime *runtime, const char *id, struct error *err);

/* Restarts `task`; or with no task, those that are running; or with `all_tasks`, every one, in the
 * order of their lifecycle. Returns once the restart is under way. */
int node_runtime_restart(struct node_runtime *runtime, const char *id, const char *task, bool all_tasks,
                         struct error *err);
/* `signal` is a name such as "SIGHUP". With no task, it goes to all that are running. */
int node_runtime_signal(struct node_runtime *runtime, const char *id, const char *task, const char *signal,
                        struct error *err);
/* Removes the directory of an allocation that has ended; or with no ID, of all such. */
int node_runtime_collect(struct node_runtime *runtime, const char *id, struct error *err);
