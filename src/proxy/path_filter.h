/* Which requests an exposed port lets through. */
#pragma once

#include "model/mesh_feed.h"

/* The exposed path that a request's target, less its query, spells exactly; or NULL. */
const struct registration_path *path_find(const struct mesh_settings *settings, uint16_t port,
                                          const char *target, size_t len);

/* Reads along with what an HTTP/2 client sends, and changes none of it. */
struct path_filter;

/* Borrows `settings`, which may change meanwhile. */
struct path_filter *path_filter_new(const struct mesh_settings *settings, uint16_t port);
/* False if these next bytes are not HTTP/2, or complete the path of a request that is not exposed. */
bool path_filter_admits(struct path_filter *filter, const char *data, size_t len);
/* Accepts NULL. */
void path_filter_free(struct path_filter *filter);
