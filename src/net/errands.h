/* Opens and closes brief connections on another thread, in batches, once there are many.
 *
 * To a peer on this machine, the caller of connect, send and close does both sides' TCP work. With thousands
 * of probes a second, that is two thirds of the loop's time. For dial.c and stream.c. */
#pragma once

#include "base/buf.h"
#include "net/socket.h"

/* Counts a brief connection, and says whether they come fast enough for batches to pay. */
bool errands_would_pay(void);

struct errand;

/* Makes the attempt. If it connects at once, it also sends what `greeting` has by the end of this turn, and
 * takes that out of it. `greeting` is borrowed, and may be NULL. Calls `done` once, never before this
 * returns; the handle is then gone. */
struct errand *errand_connect(const struct connect_attempt *attempt, struct buf *greeting,
                              void (*done)(const struct connect_attempt *attempt, void *context),
                              void *context);
/* Accepts NULL. */
void errand_cancel(struct errand *errand);

/* Closes a socket that nothing watches any more, within a few milliseconds. */
void errand_close(int fd);
