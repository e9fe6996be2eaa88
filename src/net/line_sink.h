/* Sends lines to a collector over UDP, a unix datagram socket or TCP. While the collector is away or slow,
 * lines are dropped: nothing waits for it, and nothing piles up. */
#pragma once

#include "base/error.h"

/* `address` is "host:port", or for datagrams also "unix:///path". */
bool line_sink_address_is_valid(const char *address, bool is_stream);

/* `name` is for the log, and static. The address must be valid. */
struct line_sink *line_sink_open(const char *name, const char *address, bool is_stream);
void line_sink_close(struct line_sink *sink);

/* Connects again if need be, and now and then looks the name up again. Call it before each round of lines. */
void line_sink_prepare(struct line_sink *sink);
/* False until it knows where to send. */
bool line_sink_is_ready(const struct line_sink *sink);
/* Takes whole lines, and never splits one between datagrams. */
void line_sink_send(struct line_sink *sink, const char *lines, size_t len);
