#include "net/stream.h"

#include <errno.h>
#include <string.h>

void net_failure_set(struct net_failure *failure, enum net_layer layer, const char *peer, int code,
                     const char *problem)
{
    static const char *const openings[] = {
        [NET_LOOKUP] = "lookup of",
        [NET_CONNECT] = "connect to",
        [NET_TLS] = "TLS with",
        [NET_REPLY] = "reply from",
    };
    if (!problem)
        problem = code == ETIMEDOUT ? "timed out" : strerror(code);
    error_of_kind(&failure->error, ERROR_UNAVAILABLE, "%s %s: %s", openings[layer], peer, problem);
    failure->error.system_code = code;
    failure->layer = layer;
    failure->is_shortage = false;
    failure->timed_out = code == ETIMEDOUT;
}
