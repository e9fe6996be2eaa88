/* From a query's bytes to a reply's. ldns is the codec; how much fits is decided here. */
#pragma once

#include "base/random.h"
#include "catalog/catalog.h"

enum {
    DNS_HEADER_BYTES = 12,
    DNS_MESSAGE_MAX_BYTES = 65535
};

struct dns_responder {
    const struct catalog *catalog;
    struct strlist domain; /* Its labels. */
    bool has_recursors;
    struct random random;
};

enum dns_action {
    DNS_IGNORE, /* It is no query, and a reply could start a loop. */
    DNS_REPLY,
    DNS_FORWARD, /* To a recursor. `reply` is what to send if none answers. */
    DNS_FOLLOW,  /* The same, but `reply` ends in a CNAME, and the recursor is asked about its target. */
};

/* Appends to `reply`. */
enum dns_action dns_respond(struct dns_responder *responder, const void *query, size_t len, bool over_tcp,
                            struct buf *reply);

/* After DNS_FOLLOW: appends the query for a recursor to `onward`. */
void dns_ask_for_target(const struct buf *reply, struct buf *onward);
/* Adds the answers in `found`, which is the recursor's reply, to `reply`; or sets TC if they do not fit. */
void dns_add_target(const struct buf *query, bool over_tcp, const struct buf *found, struct buf *reply);
