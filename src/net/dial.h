/* Gets a connected socket: looks the name up, and tries each of its addresses. For stream.c. */
#pragma once

#include "net/stream.h"

struct dial;

/* Calls `done` once, never before this returns, with a socket or with -1 and the failure. The handle is
 * then gone. The target's TLS settings are not used. */
struct dial *dial_start(const struct stream_target *target, nanos deadline,
                        void (*done)(int fd, const struct net_failure *failure, void *context),
                        void *context);
/* Accepts NULL. */
void dial_cancel(struct dial *dial);
/* NET_LOOKUP or NET_CONNECT */
enum net_layer dial_layer(const struct dial *dial);
