/* Tells a node that another server leads: see CLUSTER_SUCCESSION_PATH. */
#pragma once

#include "net/router.h"

/* For cluster_api_mount_routes. Their context is the struct roster. */
extern const struct route succession_routes[];
