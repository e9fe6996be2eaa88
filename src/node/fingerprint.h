/* What the machine has to offer, under Nomad's attribute names. It reads local files only, and blocks. */
#pragma once

#include "model/node.h"
#include "node/node_config.h"

/* Fills in attributes, meta, resources, reservations, volumes and networks. `alloc_dir` must exist. */
int fingerprint_machine(struct node *node, const struct node_config *config, const char *alloc_dir,
                        struct error *err);

/* A node that started with under a tenth of its disk free offers more once that has doubled. True if so. */
bool fingerprint_freed_disk(struct node *node, const struct node_config *config, const char *alloc_dir);

/* The networks' part of it. */
int fingerprint_networks(struct node *node, const struct node_config *config, struct error *err);

/* One of the system's files, or nothing if it cannot be read. The caller frees the text. */
char *fingerprint_read(const char *path);
void fingerprint_read_lines(const char *path, struct strlist *lines);
/* What follows `key` and a ":" or "=" on its line of a file such as /proc/meminfo, or NULL. */
char *fingerprint_field(const char *text, const char *key);
