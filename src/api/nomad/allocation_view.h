/* An allocation as Nomad's API shows it, with the older fields that are derived instead of stored. */
#pragma once

#include "api/nomad/reading.h"

void write_allocation(struct json_writer *json, const struct allocation *allocation);
void write_allocation_without_job(struct json_writer *json, const struct allocation *allocation);

/* A list's entry, which takes ?resources= and ?task_states=. */
void write_allocation_stub(struct reading *reading, const void *record);
extern const struct list_kind allocation_list;
