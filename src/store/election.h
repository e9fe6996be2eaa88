/* Membership and leadership, by a lease in etcd.
 *
 * Each server holds one lease, and lists itself under it. The leader is whoever has put the leader's key
 * under its own. The revision of that put is its term, on which every one of its writes is conditional. */
#pragma once

#include "store/etcd_mirror.h"

struct seat {
    int64_t term;    /* 0 unless this server holds the leader's key. */
    nanos lease_end; /* Monotonic. Until then etcd lets nobody else take it. */
    int64_t witness; /* The revision at which the `witness_key` had last changed when the term began. */
};

struct election_options {
    struct etcd_client *client;
    struct roster *roster;
    const char *prefix, *leader_key, *witness_key; /* Borrowed. The leader's key is under the prefix. */
    /* The seat has been won, extended or lost. */
    void (*changed)(void *context, const struct seat *seat);
    /* etcd is at an earlier revision than it has been. The election has stopped. */
    void (*rewound)(void *context);
    /* At the start, a server that was there first has other settings. The election has stopped. */
    void (*refused)(void *context, const struct error *why);
    void *context;
};

struct election;

struct election *election_start(const struct election_options *options);
/* Gives up the term, and stands again. `changed` is called from within. */
void election_resign(struct election *election, const char *why);
/* Does nothing more, and calls nobody. */
void election_halt(struct election *election);
/* Turns the loop for up to a second to give the lease back, so that another server leads at once. Accepts
 * NULL. */
void election_free(struct election *election);
