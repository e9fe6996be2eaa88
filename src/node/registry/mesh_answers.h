/* Reading Consul's Connect answers into a sidecar's settings. An answer that is NULL, or cannot be read,
 * leaves its part unknown. */
#pragma once

#include "model/mesh_feed.h"

/* From agent/connect/ca/roots and agent/connect/ca/leaf. */
void mesh_read_identity(const struct buf *roots, const struct buf *leaf, struct mesh_identity *out);
/* From connect/intentions/match. They are known only if a wildcard leaves nothing to the default. */
bool mesh_read_intentions(const struct buf *answer, const char *service, struct mesh_intentions *out);
/* From health/connect. */
void mesh_read_instances(const struct buf *answer, struct mesh_instances *out);
/* From connect/intentions/check. False when it cannot be read. */
bool mesh_read_verdict(const struct buf *answer, bool *allows);
