/* A node pool: a named set of nodes. A node is in one, and a job runs in one or in "all". */
#pragma once

#include "base/error.h"
#include "base/record.h"

#define NODE_POOL_DEFAULT "default"
#define NODE_POOL_ALL "all"

struct node_pool {
    struct record record;
    char *name, *description;
    struct strmap meta;
    struct value scheduler_configuration; /* Nomad Enterprise's, and refused. */
};

extern const struct type type_node_pool;

bool node_pool_is_built_in(const char *name);
int node_pool_check(const struct node_pool *pool, struct error *err);
/* Whether a node may say that it is in a pool of that name. */
int node_pool_check_for_node(const char *name, struct error *err);
