/* What is irregular about writing a job in HCL. The rest comes from the field tables. */
#pragma once

#include "lang/hcl/body.h"
#include "model/job.h"

/* Decodes the one `job` block of a file into an empty job, and gives its body. NULL when there is none.
 * Errors are in `diagnostics` either way. */
const struct hcl_body *job_decode_hcl(const struct hcl_body *file, struct job *job,
                                      struct diagnostics *diagnostics);
