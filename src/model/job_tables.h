/* Shared by the job's field tables, and by the code that has rules for one of their types. */
#pragma once

#include "model/job.h"
#include "model/job_gateway.h"

/* Nomad writes null for a list or a map that is empty. */
#define NULLABLE FIELD_NULL_IF_EMPTY
#define BLOCKS (FIELD_BLOCK | FIELD_NULL_IF_EMPTY)

extern const struct type type_expose_config, type_change_script, type_ephemeral_disk, type_group_consul,
    type_mount_options;
