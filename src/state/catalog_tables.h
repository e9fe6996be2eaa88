/* All of the built-in catalog's tables. */
#pragma once

#include "state/catalog_connect.h"
#include "state/catalog_entries.h"
#include "state/catalog_kv.h"
#include "state/catalog_nodes.h"

/* What every agent has a copy of. */
#define CATALOG_REPLICATED_TABLES                                                              \
    &catalog_nodes_table, &catalog_entries_table, &kv_table, &sessions_table, &ca_roots_table, \
        &intentions_table

/* For a server's store. */
#define CATALOG_TABLES CATALOG_REPLICATED_TABLES, &ca_keys_table
