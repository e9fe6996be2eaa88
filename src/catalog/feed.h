/* A server's end of the change stream. It keeps the server's own replica up to date from the store, and
 * remembers which records changed lately, for the agents that follow (catalog/changes.h). */
#pragma once

#include "catalog/changes.h"
#include "catalog/replica.h"
#include "store/store.h"

struct catalog_feed;

/* Fills the replica before it returns. */
struct catalog_feed *catalog_feed_start(struct store *store, struct replica *replica);
/* Accepts NULL. */
void catalog_feed_stop(struct catalog_feed *feed);

/* False when an agent at that position has everything. */
bool catalog_feed_has_news(const struct catalog_feed *feed, const struct catalog_position *position);
/* Fills a zeroed reply with what comes after the position. */
void catalog_feed_read(struct catalog_feed *feed, const struct catalog_position *position,
                       struct catalog_changes *reply);
