/* A connection that the proxy carries: accepted on one socket, and passed on through another. */
#pragma once

#include "base/address.h"
#include "model/mesh_feed.h"

struct traffic {
    uint64_t carried, refused, failed; /* Connections. */
    uint64_t open;
    uint64_t bytes_in, bytes_out; /* From whoever connected, and back. */
};

/* A way through the proxy. It outlives its relays, and may be changed while they run. */
struct lane {
    enum lane_kind {
        LANE_INBOUND,  /* Mutual TLS from another service, to ours. */
        LANE_UPSTREAM, /* From our service, over mutual TLS to one of `instances`. */
        LANE_HTTP2,    /* From anyone to ours, for the exposed paths of `port` only. */
    } kind;
    uint16_t port;
    const struct mesh_settings *settings;
    const struct mesh_upstream *upstream; /* NULL once the settings no longer have it. */
    size_t turn;                          /* The next instance. */
    struct traffic traffic;
};

/* For listener_open, with a lane as the context. */
void relay_accept(int fd, const struct ip *peer, void *context);
/* The settings have changed: relays that wait for a certificate or for instances may go on. */
void relays_wake(void);
