/* Finds where in its file a part of a job was written.
 *
 * Nothing is recorded while parsing. When there is something to report, the way from the job to the part
 * is found through the field tables, and then followed through the file. */
#pragma once

#include "lang/hcl/body.h"
#include "model/job_parse.h"

struct job_origin {
    char *name;
    struct buf text;
    struct source source; /* Borrows the two above. */
    bool is_json;
    size_t json_start; /* Where the job's object starts. */
    struct hcl_body file;
    const struct hcl_body *job_body; /* Inside `file`. */
};

/* `part` points at anything inside the job. Gives the nearest thing to it that was written: the block
 * that it was inherited from, or else the block around it. Nowhere, for a NULL origin. */
struct span job_origin_find(const struct job_origin *origin, const struct job *job, const void *part);
