/* The node's `consul.*` attributes, on which jobs constrain. Nomad adds such constraints to every job with
 * a Consul service, so the built-in catalog has them too. */
#pragma once

#include "model/node.h"
#include "net/http_client.h"
#include "net/loop.h"

/* Embedded in its owner, which sets the first four members. */
struct catalog_attributes {
    struct node *node;
    struct http_client *consul;
    void (*changed)(void *context);
    void *context;

    bool has_begun;
    unsigned failures;
    struct http_call *call;
    struct timer timer;
};

/* Only the first call counts. An outage of Consul leaves the attributes as they were. */
void catalog_attributes_begin(struct catalog_attributes *attributes, bool uses_consul);
void catalog_attributes_stop(struct catalog_attributes *attributes);
