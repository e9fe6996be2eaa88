/* Gets a connected socket: looks the name up, and tries each of its addresses. For stream.c. */
#pragma once

#include "base/buf.h"
#include "net/stream.h"

struct dial;

/* Calls `done` once, never before this returns, with a socket or with -1 and the failure. The handle is
 * then gone. The target's TLS settings are not used. An errand may send the start of `output`, which is
 * borrowed, and take that out of it. */
struct dial *dial_start(const struct stream_target *target, nanos deadline, bool uses_errands,
                        struct buf *output,
                        void (*done)(int fd, const struct net_failure *failure, void *context),
                        void *context);
/* Accepts NULL. */
void dial_cancel(struct dial *dial);
/* Whether it is this process, and not the peer, that has yet to act. */
bool dial_waits_its_turn(const struct dial *dial);
/* NET_LOOKUP or NET_CONNECT */
enum net_layer dial_layer(const struct dial *dial);
