/* Keeps one muster-proxy told of its settings, certificate, intentions and upstreams (model/mesh_feed.h). */
#pragma once

#include "model/registration.h"

struct http_client;
struct sidecar_feed;
struct task;

/* Listens in the allocation's directory; configure it before returning to the loop. `troubled` is told why
 * something that the proxy needs cannot be had. It never runs from inside these calls, and must not free
 * the feed. */
struct sidecar_feed *sidecar_feed_new(const char *directory, const struct task *task,
                                      void (*troubled)(void *context, const char *message), void *context);
void sidecar_feed_free(struct sidecar_feed *feed);

/* `client` answers Consul's Connect routes, and is borrowed. Unchanged arguments change nothing. */
void sidecar_feed_configure(struct sidecar_feed *feed, struct http_client *client,
                            const struct registration_proxy *proxy);
