#include "fuzz/fuzz.h"

#include "base/json.h"
#include "model/job_diff.h"
#include "model/job_parse.h"

/* A valid job is the same after it has been shown and submitted again. */
static void check_resubmission(const struct job *job)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(unref_record) struct job *again = record_new(&type_job);
    json_encode(&type_job, job, 0, &text);
    if (json_decode(&type_job, text.data, text.len, 0, again, NULL) < 0)
        return; /* A config can nest deeper in a job's JSON than JSON may. */
    job_canonicalize(again);
    if (!job_equal(job, again) || job_change_is_destructive(job, again, job->groups.items[0].name))
        abort();
}

static void exercise(const struct source *source, enum job_format format)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(free_job_origin) struct job_origin *origin = NULL;
    AUTO(unref_record)
    struct job *job =
        job_parse(source, &(struct job_parse_options){format, .judges_remains = true}, &origin, &diagnostics);
    if (!job == !diagnostics.errors)
        abort();
    if (!job)
        return;
    job_canonicalize(job);
    if (job_validate(job, origin, &diagnostics) == 0)
        check_resubmission(job);
    AUTO(job_diff_clear) struct job_diff diff = {0};
    job_diff(NULL, job, true, &diff);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = {"input", (const char *)data, size};
    exercise(&source, JOB_FORMAT_DETECT);
    exercise(&source, JOB_FORMAT_HCL1);
    return 0;
}
