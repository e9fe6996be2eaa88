/* The back end for several servers: records, membership and the election, all in etcd.
 * docs/clusters.md has the layout of the keys, and the reasons. */
#pragma once

#include "store/roster.h"
#include "store/store.h"

enum {
    ETCD_PREFIX_MAX = 40 /* With each key of the largest batch, a transaction still fits etcd's 1.5 MiB. */
};

struct etcd_config {
    struct strlist endpoints;
    char *prefix;
    char *ca_file, *cert_file, *key_file;
};

extern const struct type type_etcd_config;

/* Contacts nobody yet. Give it to store_open, and then start it. */
struct backend *etcd_backend_open(const struct etcd_config *config, struct error *err);

/* Loads the store, however long etcd takes to answer; then follows, and stands for election. It keeps
 * `roster` up to date. `halted` is called if the server cannot go on, as with a newer release's data; it
 * must not close the store. Closing it gives up the leadership at once. */
void etcd_backend_start(struct backend *backend, struct store *store, struct roster *roster,
                        void (*halted)(void *context, const struct error *why), void *context);
/* For a reason of the caller's: stops following and leading for good, and calls `halted`. From a timer or a
 * deferred call, not from one of the store's callbacks. */
void etcd_backend_halt(struct backend *backend, const struct error *why);
