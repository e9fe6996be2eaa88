/* What the two halves of node/cni.h share. */
#pragma once

#include "node/cni.h"

/* The chain in which muster's bridge is opened to other hosts, and which is for operators' rules too. */
#define CNI_ADMIN_CHAIN "MUSTER-ADMIN"
/* Our own members of a plan, which no plugin sees. */
#define PLAN_ARGUMENTS "musterArguments"
#define PLAN_IS_BRIDGE "musterBridge"

/* The path of the plugin's program, or NULL. */
char *cni_find_plugin(const struct node_config *config, const char *type, struct error *err);
/* Adds the ranges of the node's bridge. */
void cni_bridge_subnets(const struct node_config *config, struct strlist *out);
int cni_parse(const char *json, struct value *out, struct error *err);
