/* Reading a job from the text of a file. */
#pragma once

#include "lang/hcl/hcl.h"
#include "model/job.h"

enum job_format {
    JOB_FORMAT_DETECT, /* JSON if the text is a job in the API's JSON, and otherwise HCL2. */
    JOB_FORMAT_HCL2,
    JOB_FORMAT_HCL1,
    JOB_FORMAT_JSON, /* Bare, or wrapped in {"Job": ...}. */
};

/* Everything is borrowed. Zeroed, it reads a self-contained job and touches no file. */
struct job_parse_options {
    enum job_format format;
    struct hcl_options hcl; /* Variables, and access to files. `format` decides its version. */
    bool judges_remains;    /* After errors in HCL, also report the rules that the rest of the job breaks. */
};

/* Gives the job as written, which `job run -output` prints: not yet canonical. The source holds the
 * file's bytes as they are, in UTF-8 or UTF-16. The caller gets the only reference; NULL means that
 * there are errors. If `origin` is not NULL it receives, on success, what job_validate needs to point
 * into the file. It copies what it needs of the source. */
struct job *job_parse(const struct source *source, const struct job_parse_options *options,
                      struct job_origin **origin, struct diagnostics *diagnostics);

/* {"Job": ...} */
struct wrapped_job {
    struct job *job;
};
extern const struct type type_wrapped_job;

void job_origin_free(struct job_origin *origin);
DEFINE_CLEANUP(free_job_origin, struct job_origin, job_origin_free)
