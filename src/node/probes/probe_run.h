/* What the kinds of probe share. Each kind's struct begins with a `struct probe`. */
#pragma once

#include "net/loop.h"
#include "net/stream.h"
#include "node/probes/probe.h"

struct probe {
    char *title; /* Begins every output: "HTTP GET http://...". */
    struct stream *stream;
    struct timer timer;
    char *refusal; /* Why it could not begin. */
    bool tls_skip_verify;
    char *tls_server_name;
    void (*clear)(struct probe *probe);          /* Frees what the kind has added. May be NULL. */
    bool (*conclude_early)(struct probe *probe); /* At the timeout; false with no verdict. May be NULL. */
    void (*done)(const struct probe_result *result, void *context);
    void *context;
};

struct probe_peer {
    const char *host;
    uint16_t port;
    bool tls, http2, speaks_first;
};

/* Replaces the probe's connection. The handler's context is the probe. */
int probe_connect(struct probe *probe, const struct probe_peer *peer, const struct stream_handler *handler,
                  struct error *err);
/* The same for "host:port". */
int probe_connect_to(struct probe *probe, const char *address, bool tls, bool http2,
                     const struct stream_handler *handler, struct error *err);

/* These end the probe, and free it. `result->output` is what follows the title, and `body` goes after it. */
void probe_finish(struct probe *probe, const struct probe_result *result);
void probe_fail(struct probe *probe, const struct net_failure *failure);
/* For a reply that is at fault. */
void probe_reject(struct probe *probe, const char *problem);

/* Each makes its own struct, and then begins once the common part is filled in. */
struct probe *http_probe_new(void);
int http_probe_begin(struct probe *probe, const struct probe_options *options, struct error *err);
struct probe *grpc_probe_new(void);
int grpc_probe_begin(struct probe *probe, const struct probe_options *options, struct error *err);
