/* The node's `vault.*` attributes. Jobs that come from a Nomad constrain on `vault.version`. */
#pragma once

#include "model/node.h"
#include "net/loop.h"
#include "net/vault_client.h"

/* Embedded in its owner, which sets the first four members. */
struct vault_attributes {
    struct node *node;
    struct vault_client *vault; /* NULL unless it is enabled. */
    void (*changed)(void *context);
    void *context;

    unsigned failures;
    struct vault_call call;
    struct timer timer;
};

/* Sets VAULT_ENABLED_ATTRIBUTE at once, without `changed`. An outage leaves the others as they were. */
void vault_attributes_begin(struct vault_attributes *attributes);
void vault_attributes_stop(struct vault_attributes *attributes);
