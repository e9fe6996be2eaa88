/* Passes a query that is not the catalog's on to the recursors, one after another. */
#pragma once

#include "base/address.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/text.h"

struct recursor {
    struct ip ip;
    uint16_t port;
};

struct recursors {
    VEC_OF(struct recursor);
};

/* Each is an IP address, with a port unless that is 53. */
int recursors_parse(const struct strlist *addresses, struct recursors *out, struct error *err);

struct dns_forward;

/* Copies the query, and borrows `recursors`. Calls `done` once, in a later turn of the loop: with a reply
 * that is borrowed, or with NULL if no recursor gave one. The handle is valid until then. */
struct dns_forward *dns_forward_start(const struct recursors *recursors, const void *query, size_t len,
                                      bool over_tcp, void (*done)(void *context, const struct buf *reply),
                                      void *context);
void dns_forward_cancel(struct dns_forward *forward);

struct stream;

/* Over TCP, two bytes of length go before each message. */
void dns_stream_write(struct stream *stream, const struct buf *message);
/* Moves the next message into an empty `message`, if all of it has come. */
bool dns_stream_read(struct stream *stream, struct buf *message);
