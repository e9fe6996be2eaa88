/* Brings the data of an allocation's predecessor from another node: see model/disk_transfer.h. */
#pragma once

#include "base/error.h"

struct server_link;
struct disk_fetch;

/* On success `directory` has the layout of an allocation's. With ERROR_NOT_FOUND the data is not to be had,
 * and the message says why; any other error is this node's own. */
typedef void disk_fetch_done(void *context, const struct error *err);

/* Empties or makes `directory` first. While the servers or the other node are away, it keeps trying. */
struct disk_fetch *disk_fetch_start(struct server_link *servers, const char *allocation_id,
                                    const char *directory, disk_fetch_done *done, void *context);
/* Accepts NULL. */
void disk_fetch_cancel(struct disk_fetch *fetch);
