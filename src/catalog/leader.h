/* The one server that decides the catalog's writes. It also keeps the catalog's nodes in step with the
 * cluster's, and ends sessions. */
#pragma once

#include "catalog/catalog.h"
#include "catalog/decide.h"
#include "catalog/members.h"
#include "store/store.h"

struct catalog_leader;

/* Sets the catalog's sink. The store has CATALOG_TABLES and WORKLOAD_TABLES, and feeds the replica. */
struct catalog_leader *catalog_leader_start(struct catalog *catalog, struct store *store,
                                            struct mesh_authority authority);
/* Every write has ended or been cancelled. Accepts NULL. */
void catalog_leader_stop(struct catalog_leader *leader);

/* As catalog_list_servers. */
void catalog_leader_set_servers(struct catalog_leader *leader, const struct catalog_server *servers,
                                size_t count, bool as_service);
