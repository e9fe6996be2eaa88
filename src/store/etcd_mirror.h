/* Follows all keys under a prefix: lists them, watches them, and lists again when it has missed something. */
#pragma once

#include "store/etcd_client.h"

/* Embedded in its owner, who sets the first four members. */
struct etcd_mirror {
    struct etcd_client *client;
    char *prefix; /* Ends with a slash. The owner's. */
    /* One transaction's changes, or all that there is. It may take from the pairs, and may stop or start the
     * mirror. `revision` has been set. */
    void (*changed)(struct etcd_mirror *mirror, struct etcd_pairs *pairs, bool is_everything);
    void (*failed)(struct etcd_mirror *mirror, const struct error *err); /* It tries again. May be NULL. */

    int64_t revision; /* Every change up to it has been given. 0 asks for a listing. */
    struct etcd_call call;
    struct timer retry;
    unsigned failures;
    struct etcd_pairs listed;
    int64_t listed_revision, page_size;
};

/* Goes on from `revision`. */
void etcd_mirror_start(struct etcd_mirror *mirror);
void etcd_mirror_stop(struct etcd_mirror *mirror);

/* The pause before another try, after so many failures in a row. */
nanos etcd_retry_delay(unsigned failures);
