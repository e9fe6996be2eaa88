/* Reading and writing the pages of model/disk_transfer.h. Both block, and follow no link. */
#pragma once

#include "base/error.h"
#include "model/disk_transfer.h"

/* Fills a zeroed page from an ended allocation's directory. Sockets, pipes and devices are left out. */
int disk_page_read(const char *directory, const struct disk_position *from, struct disk_page *page,
                   struct error *err);
/* Writes beneath `directory`, which exists. A path outside alloc/data and the tasks' local is ERROR_INVALID.
 */
int disk_page_write(const char *directory, const struct disk_page *page, struct error *err);
