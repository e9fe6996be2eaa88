/* The certificates that this agent holds for services. Their keys are made here, and never leave it for the
 * servers. One that is still asked for is renewed well before it expires. */
#pragma once

#include "catalog/catalog.h"
#include "catalog/connect/certificates.h"

struct leaf {
    struct key_pair keys;
    char *certificate;
    struct certificate_facts facts;
    uint64_t index; /* Rises with each renewal, across restarts too. */
};

struct leaves *leaves_new(struct catalog *catalog);
/* Nobody waits any more. Accepts NULL. */
void leaves_free(struct leaves *leaves);

/* The service's certificate, borrowed until the loop turns. If it has no valid one: NULL, with the latest
 * reason, and one is being got. */
const struct leaf *leaves_get(struct leaves *leaves, const char *service, struct error *err);
/* Has the waiter woken when the next attempt to get one ends, in either way. */
void leaves_watch(struct leaves *leaves, const char *service, struct waiter *waiter);
