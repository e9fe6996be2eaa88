/* Writes a request. It does no I/O. */
#pragma once

#include "net/http_client.h"

/* What all requests to one endpoint share. */
struct http_origin {
    const char *host;                 /* For the Host header. */
    const char *prefix;               /* Goes before each target. May be NULL. */
    const struct http_pairs *headers; /* For a request that has none of the name. May be NULL. */
    bool close;                       /* Asks the server to close after its reply. */
};

/* Fails with ERROR_INVALID, rather than let any text change the framing. No error quotes a header's value. */
int http_write_request(const struct http_origin *origin, const struct http_call_options *options,
                       struct buf *out, struct error *err);
