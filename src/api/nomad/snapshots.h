/* /v1/operator/snapshot */
#pragma once

#include "api/nomad/api.h"

/* Forgets a snapshot that has come in part. */
void snapshot_upload_drop(struct nomad_api *api);
