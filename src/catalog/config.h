/* The agent's `catalog { }` block. */
#pragma once

#include "base/error.h"
#include "model/setting_check.h"

enum catalog_mode {
    CATALOG_UNDECIDED,
    CATALOG_BUILTIN,
    CATALOG_CONSUL
};

/* On every reply of the built-in catalog, so that another muster does not take it for a Consul. */
#define CATALOG_MARK_HEADER "X-Muster-Catalog"

struct catalog_config {
    uint64_t unset;
    enum catalog_mode mode;
    int64_t http_port; /* 0 for none. */
    int64_t dns_port;  /* 0 for none. Beside a real Consul, there is none unless it is given. */
    char *domain;
    struct strlist recursors;
    nanos leaf_cert_ttl;

    bool dns_port_was_given;
};

extern const struct type type_catalog_config;

/* Gives the block its defaults, and checks it. */
void catalog_config_resolve(struct catalog_config *config, const struct setting_check *check);
