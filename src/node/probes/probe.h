/* One run of an HTTP, TCP or gRPC check, on a connection of its own, with Consul's verdicts and texts. */
#pragma once

#include "base/nanos.h"
#include "net/http.h"

#define PROBE_MAX_OUTPUT_BYTES 4096

enum probe_kind {
    PROBE_HTTP,
    PROBE_TCP,
    PROBE_GRPC,
};

/* Nothing in it is kept. NULL or "" leaves a setting out. */
struct probe_options {
    enum probe_kind kind;
    /* As Consul takes it. HTTP: a URL. TCP: "host:port". gRPC: "host:port" or "host:port/service". */
    const char *target;
    nanos timeout; /* For the whole run. 0 for 10 s. */

    const char *method;               /* GET if left out. */
    const struct http_pairs *headers; /* Host among them. */
    const char *body;
    bool disable_redirects; /* Otherwise up to 10 are followed. */

    bool use_tls; /* For gRPC and TCP. A URL has its scheme. */
    bool tls_skip_verify;
    const char *tls_server_name;

    size_t max_output_bytes; /* Of the reply's body. 0 for PROBE_MAX_OUTPUT_BYTES. */
};

enum probe_verdict {
    PROBE_PASSING,
    PROBE_WARNING, /* HTTP 429 */
    PROBE_CRITICAL,
};

/* Valid during the callback. Both texts are UTF-8. */
struct probe_result {
    enum probe_verdict verdict;
    const char *output; /* Consul's Output. A failure names its layer: look-up, connect, TLS or reply. */
    int status_code;    /* HTTP's, or 0 if no reply came. */
    const char *body;   /* The part of `output` that is the HTTP reply's body, or "". */
    bool timed_out;
    bool was_not_run; /* The agent lacked a descriptor, so the verdict says nothing about the target. */
};

struct probe;

/* Calls `done` once, never before this returns; the handle is then gone. A bad target is critical. */
struct probe *probe_start(const struct probe_options *options,
                          void (*done)(const struct probe_result *result, void *context), void *context);
/* `done` is not called. Accepts NULL. */
void probe_cancel(struct probe *probe);
