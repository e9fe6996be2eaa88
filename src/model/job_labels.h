#pragma once

#include "base/metrics.h"

struct job;

/* `labels`, followed for a launch of a periodic or parameterized job by those that Nomad gives it. */
const struct metric_label *job_add_child_labels(const struct job *job, struct metric_sheet *sheet,
                                                const struct metric_label *labels);
