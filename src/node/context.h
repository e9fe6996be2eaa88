/* What all parts of a running node share. The runtime owns it. */
#pragma once

#include "base/dict.h"
#include "base/random.h"
#include "model/causes.h"
#include "node/launch_queue.h"
#include "node/node_meta.h"
#include "node/runtime.h"
#include "node/silence.h"

struct node_context {
    struct node_options options;
    struct node *self;
    char *state_dir, *alloc_dir; /* Absolute. */
    struct store *store;
    struct node_services *services;
    struct allocation_services *own_services; /* NULL unless the agent advertises itself. */
    struct session *session;
    struct strmap host_variables; /* The agent's environment, less what tasks must not see. */
    struct node_meta meta;
    struct silence silence;
    struct launch_queue launches;
    struct random random;
    struct dict runners; /* Of struct allocation_runner, by ID. */
    struct dict watches; /* What templates read: see node/templates/watches.h. */
    size_t held_consul_queries;
    uint64_t restarts[CAUSE_COUNT];

    /* After a reboot the servers may have given this node's work to others, so nothing is set up until
     * they have been heard from, or are plainly away. */
    bool holds_set_up;
    /* Called when a runner has ended, lost its directory, or finished restoring. It frees nothing. */
    void (*runner_moved_on)(struct node_context *node);
};

/* Whether a comma-separated setting in `client { options }`, or else `fallback`, lists `item`. */
bool node_option_lists(const struct node_config *config, const char *option, const char *fallback,
                       const char *item);
