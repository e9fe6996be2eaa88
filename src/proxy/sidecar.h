/* The proxy's settings, and the ports that it keeps open for them. */
#pragma once

#include "net/router.h"
#include "proxy/relay.h"

enum door_kind {
    DOOR_RELAY,
    DOOR_EXPOSED_HTTP,
    DOOR_METRICS
};

/* One port. It is kept after it closes, since its connections and its counters go on. */
struct door {
    enum door_kind kind;
    char *address;
    char *name; /* For metrics: the service that it leads to. */
    struct lane lane;
    bool is_wanted, has_complained;
    struct listener *listener;
    struct http_server *http;
};

struct doors {
    VEC_OF(struct door *);
};

/* Takes what `settings` holds. A port that cannot be opened is tried again every second. */
void sidecar_apply(struct mesh_settings *settings);
const struct doors *sidecar_doors(void);

/* Both take a door as their context. */
extern const struct route exposed_routes[], metrics_routes[];
