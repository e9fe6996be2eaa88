/* A registry, Consul or the built-in catalog, with the reconciler that drives it. */
#pragma once

#include "lifecycle/reconciler.h"
#include "net/loop.h"

struct consul_config;
struct http_client;
struct registry;
struct server_link;

struct registry_kind {
    const char *name; /* For messages. */
    struct registry_traits traits;
    /* Starts a step, and copies what it needs of it. Calls registry_finish in a later turn of the loop. */
    void (*perform)(struct registry *registry, const struct registry_step *step);
    /* Cancels the steps under way, and frees the struct that holds the registry. */
    void (*release)(struct registry *registry);
};

struct registry {
    const struct registry_kind *kind;
    struct reconciler *reconciler;
    /* For the owner, and may be NULL. Runs after each listing, before the next is planned. */
    void (*listed)(struct registry *registry);
    void *context;

    struct timer timer;
    struct deferred turn;
};

/* Both borrow their arguments. Call registry_open next. */
struct registry *consul_registry_new(struct http_client *client, const struct consul_config *config);
struct registry *builtin_registry_new(struct server_link *servers);

/* The observer's context is the registry. */
void registry_open(struct registry *registry, const char *node_id, const struct reconciler_observer *observer,
                   void *context);
void registry_close(struct registry *registry);

/* Gives the reconciler, and has its next steps taken before the loop sleeps. For every call that may
 * change what it wants to do. */
struct reconciler *registry_steer(struct registry *registry);

void registry_finish(struct registry *registry, struct reconciled *subject,
                     const struct registry_outcome *outcome);
