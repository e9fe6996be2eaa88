/* The short forms in which lists show records, for the lists that are kept in other files. */
#pragma once

#include "api/nomad/reading.h"

void write_node_stub(struct reading *reading, const void *record);
void write_job_stub(struct reading *reading, const void *record);
