/* Runs CNI plugins. A plan is a CNI network list as JSON, with one allocation's port mappings and
 * arguments in it, so that the stored text is all that it takes to undo it. */
#pragma once

#include "model/allocation.h"
#include "node/node_config.h"

/* Adds the names of the networks in `cni_config_dir`. It blocks. */
void cni_list_networks(const struct node_config *config, struct strlist *names);

struct cni_wish {
    const char *network; /* One of those names; NULL for the node's own bridge. */
    const struct allocated_ports *ports;
    const struct strmap *arguments;
    const char *state_dir;
};

/* Fails if the network or one of its plugins is missing. It blocks. The caller frees the plan. */
char *cni_plan(const struct node_config *config, const struct cni_wish *wish, struct error *err);

struct cni_request {
    const struct node_config *config; /* Borrowed until `done`. The rest is copied. */
    const char *plan;
    const char *container_id;
    const char *namespace_path; /* For a removal, empty if the namespace is gone. */
    const char *result;         /* For a removal: the addition's, if it had one. */
    bool is_removal;            /* Runs every plugin, last first, whichever fail. */

    /* Called once, later. `result` is the last plugin's answer. */
    void (*done)(void *context, const char *result, const struct error *err);
    void *context;
};

struct cni_job;

struct cni_job *cni_run(const struct cni_request *request);
/* Kills the plugin that is running. Accepts NULL. */
void cni_cancel(struct cni_job *job);

/* The interface and the address that a result gives the allocation: IPv4, if it has both kinds. */
void cni_read_result(const char *result, struct network_status *out);
/* A result that gives these addresses, for a removal when the real one was never stored. Without one,
 * the firewall plugin leaves its rules behind. The caller frees it. */
char *cni_make_result(const char *plan, const struct strlist *addresses);
