/* The services of this node's allocations: their entries in Consul or the built-in catalog, their
 * checks, and check_restart.
 *
 * Nobody registers or deregisters anything. The node shows how each allocation looks, whenever that
 * changes, and the registries are driven toward what follows from it. Use from the loop thread only.
 * No hook runs from inside a call to this module, and a hook may call anything here but services_free. */
#pragma once

#include "model/consul_config.h"
#include "model/registration.h"
#include "model/registration_view.h"
#include "node/registry/check_runner.h"

struct http_client;
struct journal;
struct node_services;
struct reason;
struct server_link;
struct store;
struct table;
struct wanted_entries;

/* ---- The node ---- */

/* The node's store must be opened with this table among its own. */
extern const struct table registry_notes_table;

/* Everything is borrowed, and outlives the services. */
struct services_options {
    const char *node_id;
    struct store *store; /* The node's own. */
    struct server_link *servers;
    struct http_client *consul; /* From consul_client_new. Not called unless Consul is chosen. */
    const struct consul_config *consul_config;
    struct http_client *catalog; /* The built-in catalog's Consul API, for sidecars. */
    const char *catalog_address; /* Where tasks may reach that API; NULL if it has no port. */
};

struct node_services *services_new(const struct services_options *options);
/* Frees every allocation's handle too. It withdraws nothing: entries outlive the agent. */
void services_free(struct node_services *services);

/* Where services with provider = "consul" go, as the servers say. Call it each time a server accepts
 * the node's registration. The choice is stored; before the first, those services wait. */
void services_joined(struct node_services *services, bool use_consul);
bool services_use_consul(const struct node_services *services);

/* Every stored allocation has been shown. Until then no entry is removed for being unknown. */
void services_restored(struct node_services *services);

/* ---- One allocation ---- */

/* `task` is a task's name, or NULL for the whole group. */
struct services_hooks {
    /* services_withdrawn or services_checks may now answer differently. */
    void (*changed)(void *owner);
    /* A check_restart fired: restart that task, or every running one. It counts as a failure. Asked
     * once a run. */
    void (*restart)(void *owner, const char *task, const char *reason);
    /* Records a task event, for the group on each of its main tasks. */
    void (*event)(void *owner, const char *task, const char *type, const char *message);
    /* driver_script in that task, with HEALTH_OUTPUT_MAX; or NULL when the task has no run. */
    struct command *(*script)(void *owner, const char *task, const struct strlist *argv, nanos timeout,
                              script_done *done, void *context);
    /* Optional. Puts a reason on record, and may take what it owns. Unlike the others, it runs inside
     * calls to this module, and must call nothing here. */
    void (*reason)(void *owner, const struct journal *about, struct reason *reason);
};

struct allocation_services;

/* Borrows `hooks`. */
struct allocation_services *services_add(struct node_services *services, const char *allocation_id,
                                         const struct services_hooks *hooks, void *owner);
/* Frees the handle; no hook follows. Entries that are left are still removed. Accepts NULL. */
void services_remove(struct allocation_services *handle);

/* Nothing in the view is kept. Showing an unchanged one writes nothing. After a restart of the agent,
 * the first view must show as running each task that was stored as running, even if its driver has not
 * answered yet: otherwise its entries are removed. */
void services_show(struct allocation_services *handle, const struct allocation_view *view);
/* The same for entries that follow from no allocation. It empties each of them. */
void services_want(struct allocation_services *handle, struct wanted_entries *wanted);

/* Whether every entry that the latest view no longer wants has left its registry. Also true once an
 * attempt has failed, so that an outage holds no stop up; the removal is then still retried. */
bool services_withdrawn(const struct allocation_services *handle);

/* Borrowed until the next turn of the loop, or the next services_show. */
struct check_report {
    const char *id, *name, *service;
    const char *task; /* Whose service it is; NULL for the group's. */
    enum health_status status;
    /* The status comes from a probe of this run of the task: it is not merely the initial one. */
    bool is_evidence;
    bool is_starting; /* It has not passed yet, and check_restart's grace has not run out. */
    /* It does not hold a deployment up: it has evidence that its on_update accepts. */
    bool is_acceptable;
    bool is_readiness; /* on_update = "ignore" */
    const char *output;
    const struct health_definition *definition;
    int status_code;  /* Of a built-in HTTP check's latest reply, or 0. */
    nanos changed_at; /* On the wall clock: when the status or the evidence last changed. */
};

struct check_reports {
    VEC_OF(struct check_report);
};

/* Adds a report for every check of every entry that is wanted now, whether or not its registry lists it
 * yet. Release the list with vec_clear. */
void services_checks(const struct allocation_services *handle, struct check_reports *out);

/* Whether every entry that is wanted now is in its registry, with every check acceptable. */
bool services_healthy(const struct allocation_services *handle);

/* While it is on, Consul's results for this allocation are read several times a second. For as long as
 * a deployment waits on it. */
void services_await_health(struct allocation_services *handle, bool awaited);
