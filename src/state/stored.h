/* A record as every back end keeps it: {"Version":1,"Created":7,"Modified":9,"Record":{...}} */
#pragma once

#include "state/table.h"

void stored_encode(const struct table *table, const void *record, struct buf *out);

/* A new record, not yet linked; or NULL, with ERROR_CONFLICT if a newer release wrote it and
 * ERROR_INVALID if it is damaged. */
void *stored_decode(const struct table *table, const char *text, size_t len, struct error *err);
