/* Which agent answers a route. A route of Nomad's API or of the cluster's is the leader's unless listed. */
#pragma once

#include "net/router.h"

enum place {
    PLACE_HERE,
    PLACE_SERVER, /* Any. */
    PLACE_LEADER,
    PLACE_NODE,         /* The one that has the route's allocation, or that ?node_id= names. */
    PLACE_NAMED_SERVER, /* By ?server_id=. */
};

enum place place_of(const struct http_request *request);
/* Whether it does no harm to send it again when its outcome is unknown. */
bool is_repeatable(const struct http_request *request);
/* Whether a server may hold it for minutes before it answers. */
bool may_block(const struct http_request *request);
