#include "model/job_labels.h"

#include "model/job.h"

const struct metric_label *job_add_child_labels(const struct job *job, struct metric_sheet *sheet,
                                                const struct metric_label *labels)
{
    if (text_is_empty(job->parent_id))
        return labels;
    const char *own_part = text_or_empty(text_after(job->id, job->parent_id));
    const char *dispatch = text_after(own_part, "/dispatch-"), *launch = text_after(own_part, "/periodic-");
    labels = sheet_labels(sheet, labels, "parent_id", job->parent_id);
    if (dispatch)
        return sheet_labels(sheet, labels, "dispatch_id", dispatch);
    return launch ? sheet_labels(sheet, labels, "periodic_id", launch) : labels;
}
