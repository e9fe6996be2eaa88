/* X.509: P-256 keys, and certificates. The mesh's name their holder by a SPIFFE URI, and agents' by DNS
 * names. All is passed as PEM. */
#pragma once

#include "base/error.h"
#include "base/nanos.h"
#include "base/text.h"

struct key_pair {
    char *private_key, *public_key;
};

int key_pair_generate(struct key_pair *pair, struct error *err);
/* Both overwrite the secret before freeing it. */
void key_pair_clear(struct key_pair *pair);
void free_secret(char **holder);

struct certificate_order {
    const char *public_key;
    const char *common_name, *uri;
    nanos not_before, not_after;
    const char *issuer; /* NULL for a root, which signs itself. */
    const char *issuer_key;
    struct strlist dns_names, addresses; /* Borrowed. These and the URI may be left out. */
};

char *certificate_issue(const struct certificate_order *order, struct error *err);

struct certificate_facts {
    uint64_t serial;
    char *serial_text, *fingerprint, *key_id; /* As "0a:1b:..." */
    char *uri;
    nanos not_before, not_after;
};

/* For one that certificate_issue made with a URI. Fills zeroed `facts`. */
int certificate_read(const char *certificate, struct certificate_facts *facts, struct error *err);
void certificate_facts_clear(struct certificate_facts *facts);
