/* The catalog's DNS on one address, over UDP and TCP. */
#pragma once

#include "catalog/catalog.h"
#include "net/listener.h"

struct dns_server_options {
    const struct catalog *catalog; /* Borrowed. */
    struct listen_address address;
    struct cidr clients; /* If it has an address, queries from elsewhere are dropped. */
    const struct strlist *recursors;
};

struct dns_server;

/* A taken port is ERROR_CONFLICT. */
struct dns_server *dns_server_open(const struct dns_server_options *options, struct error *err);
/* Accepts NULL. */
void dns_server_close(struct dns_server *server);
