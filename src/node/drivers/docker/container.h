/* Brings one container from nothing to running, and watches it until it exits.
 *
 * Each step follows from what the engine says of the container's name now, never from what we remember
 * having asked. So a restart of the agent or of the engine, or a reply that is lost, only repeats a look. */
#pragma once

#include "node/drivers/docker/engine.h"
#include "node/drivers/docker/images.h"

/* Our containers carry both: the node that owns them, and the key of their run. */
#define LABEL_NODE "muster.node"
#define LABEL_RUN "muster.run"

struct container_state {
    char *status, *error, *started_at, *finished_at;
    bool running, out_of_memory;
    int64_t pid, exit_code;
};

struct container_settings {
    struct strmap labels;
    char *stop_signal;
    bool tty;
};

struct container_endpoint {
    char *address, *ipv6_address;
};

struct container_networks {
    char *namespace_path;
    MAP(struct container_endpoint) networks;
};

/* The parts that we use of what `docker inspect` shows. */
struct container_info {
    char *id, *image;
    struct container_state state;
    struct container_settings config;
    struct container_networks network;
};

struct container;

/* Any of these may call container_clear and free the container. */
struct container_handler {
    void (*progress)(struct container *, const char *message); /* May be NULL. */
    /* On every look that finds it running. */
    void (*running)(struct container *, const struct container_info *);
    /* Last. `info` is NULL if it has vanished. */
    void (*ended)(struct container *, const struct container_info *);
    void (*failed)(struct container *, const struct error *); /* Last. It never ran. */
};

struct container {
    /* The owner sets these, and container_clear frees the text. */
    const struct container_handler *handler;
    char *name, *key;
    char *spec; /* The body for /containers/create. NULL to find the container only. */
    struct image_source image;
    bool replace_if_ended;

    char *id;     /* Once it is known to exist. */
    bool created; /* By this struct. */
    bool has_run, killed, fetched;
    int setbacks;
    struct http_call *call;
    struct image_request image_request;
    struct engine_waiter waiter;
    struct timer timer;
};

/* No callback runs before this returns. */
void container_begin(struct container *container);
/* Kills it, or abandons its start. `ended` or `failed` follows. */
void container_kill(struct container *container);
/* Stops all work on it, and leaves the container itself as it is. */
void container_clear(struct container *container);
