/* The time that each node has left to be heard from. It lives in memory only, since a server that has
 * just started cannot know who was silent meanwhile. */
#pragma once

#include "base/dict.h"
#include "net/loop.h"

struct heartbeats {
    nanos grace; /* Given anew to all when the server itself was held up. */
    /* Called when a node's time has run out, and again after each `grace` until it is forgotten. */
    void (*missed)(struct heartbeats *heartbeats, const char *node_id);
    struct dict by_node;
};

void heartbeats_expect(struct heartbeats *heartbeats, const char *node_id, nanos within);
/* Notes when the node sent a call, by its own clock. False if it has sent a later one. */
bool heartbeats_put_in_order(struct heartbeats *heartbeats, const char *node_id, uint64_t boot,
                             nanos sent_at);
void heartbeats_forget(struct heartbeats *heartbeats, const char *node_id);
void heartbeats_clear(struct heartbeats *heartbeats);
