/* The node role: runs the allocations that the servers place on this machine, and reports on them.
 *
 * Use it from the loop thread only. Callbacks never run before the call that was given them returns. */
#pragma once

#include "node/node_config.h"

struct allocation_runner;
struct consul_config;
struct http_client;
struct node;
struct node_context;
struct node_runtime;
struct plugins_config;
struct registration_list;
struct server_link;
struct vault_client;

/* Everything here is borrowed, and outlives the runtime. */
struct node_options {
    const struct node_config *config;
    const char *data_dir;
    const char *name; /* Empty for the host's name. */
    const char *region;
    const char *datacenter;
    const char *http_address; /* As advertised: "host:port". */
    bool has_acls;
    bool http_has_tls;
    bool dev_mode; /* A clean shutdown stops all tasks, and withdraws their services. */
    const struct plugins_config *plugins;
    struct server_link *servers;
    struct http_client *consul; /* From consul_client_new. Not called unless the servers choose Consul. */
    const struct consul_config *consul_config;
    struct vault_client *vault; /* NULL unless it is enabled. */
    /* The built-in catalog, in any mode: Consul's API, and Nomad's /v1/services and /v1/service. */
    struct http_client *catalog;
    const char *catalog_address; /* Its public HTTP port, for Connect native tasks; or NULL. */
    const struct registration_list *own_services; /* The agent's, without IDs. May be empty. */

    /* Called once, when the stored allocations are restored and a server has accepted the node. */
    void (*ready)(void *context);
    /* Takes a connection to a task's secrets/api.sock. */
    void (*serve_task)(void *context, int fd);
    void *context;
};

/* Opens the node's store and drivers, reads or makes its identity (which it gives to `servers`), and
 * fingerprints the machine. Nothing runs until node_runtime_start. */
struct node_runtime *node_runtime_open(const struct node_options *options, struct error *err);

/* Restores the stored allocations and joins the servers. */
void node_runtime_start(struct node_runtime *runtime);

/* Calls `stopped` once the node's state is on disk. Tasks run on, except in dev mode. */
void node_runtime_stop(struct node_runtime *runtime, void (*stopped)(void *context), void *context);
/* Accepts NULL. */
void node_runtime_free(struct node_runtime *runtime);

/* What the node tells the servers about itself. Valid until the next turn of the loop. */
const struct node *node_runtime_self(const struct node_runtime *runtime);
/* For the headers of this folder that take one. */
struct node_context *node_runtime_context(struct node_runtime *runtime);
/* Holds a directory for each allocation. */
const char *node_runtime_alloc_dir(const struct node_runtime *runtime);

/* For what can be asked of one allocation: see node/allocation_runner.h. Valid until the next turn of
 * the loop. NULL, with ERROR_NOT_FOUND, when this node does not have it. */
struct allocation_runner *node_runtime_find(const struct node_runtime *runtime, const char *id,
                                            struct error *err);
/* Removes the directories of all allocations that have ended. */
void node_runtime_collect(struct node_runtime *runtime);
