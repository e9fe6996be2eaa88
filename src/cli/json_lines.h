/* Following a reply that is one JSON value a line, with a heartbeat among them. */
#pragma once

#include "cli/client.h"

typedef void json_line_fn(const struct value *line, void *context);

/* Returns when the reply ends: 0 if in good order. A reply that falls silent has failed, and `status` is then
 * 0, as for an agent that cannot be reached. `target` is escaped already. */
int client_follow_lines(struct client *client, const char *target, json_line_fn *take, void *context);
