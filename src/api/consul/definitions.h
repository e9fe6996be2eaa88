/* The bodies of Consul's registration requests, checked and turned into the catalog's own structs. Each
 * function fills a zeroed value, which the caller clears even on failure. */
#pragma once

#include "catalog/write.h"

/* With its checks and its sidecar. A sidecar's port, and that of its default check, may be left 0. */
int definition_read_service(const struct buf *body, struct registration *service, struct error *err);
int definition_read_check(const struct buf *body, struct placed_check *placed, struct error *err);
/* For /v1/catalog/register. Clear it as a type_catalog_write. */
int definition_read_on_node(const struct buf *body, struct catalog_write *write, struct error *err);

/* json_decode, with Consul's words before an error. */
int definition_decode(const struct type *type, const struct buf *body, unsigned flags, void *value,
                      struct error *err);
