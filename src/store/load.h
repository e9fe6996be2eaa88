/* Fills a store's two views from its back end. */
#pragma once

#include "store/backend.h"

/* Adds the key of each record that is left out to `damaged`. */
int store_load(struct backend *backend, struct state *pending, struct state *durable, struct strlist *damaged,
               struct error *err);
