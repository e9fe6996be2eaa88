/* The asking side of a blocking query, in Consul's API or Nomad's. How long to wait, and what to do about a
 * failure, is up to whoever asks. */
#pragma once

#include "base/nanos.h"
#include "net/http_client.h"

#define CONSUL_INDEX_HEADER "X-Consul-Index"
#define NOMAD_INDEX_HEADER "X-Nomad-Index"

/* Adds to a path the request to hold the answer until its index passes `seen`, or `wait` is over. */
void blocking_query_hold(struct buf *target, uint64_t seen, nanos wait);
/* False, with `index` untouched, for an answer that has none. */
bool blocking_query_index(const struct http_response *response, const char *header, uint64_t *index);
