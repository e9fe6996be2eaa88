#include "node/blocking_query.h"

#include <inttypes.h>

void blocking_query_hold(struct buf *target, uint64_t seen, nanos wait)
{
    AUTO(free_text) char *index = text_format("%" PRIu64, seen);
    http_add_query(target, "index", index);
    http_add_query(target, "wait", duration_text(wait).text);
}

bool blocking_query_index(const struct http_response *response, const char *header, uint64_t *index)
{
    return text_to_uint(http_headers_get(&response->headers, header), index);
}
