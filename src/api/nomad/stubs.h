/* The forms in which records are shown, for the lists and streams that are kept in other files. */
#pragma once

#include "api/nomad/reading.h"

struct catalog_entry;
struct catalog_node;

void write_node(struct json_writer *json, const struct node *node);
/* `node` is NULL if it is no longer listed. */
void write_service_instance(struct json_writer *json, const struct catalog_entry *entry,
                            const struct catalog_node *node);

void write_node_stub(struct reading *reading, const void *record);
void write_job_stub(struct reading *reading, const void *record);
