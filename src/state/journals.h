/* The servers' copy of what nodes have recorded (model/journal.h). A journal goes with its allocation. */
#pragma once

#include "model/journal.h"
#include "state/batch.h"

struct allocation;

extern const struct table journals_table; /* by KEY(allocation id, service id or "") */

enum {
    JOURNALS_BY_SERVICE = 1, /* KEY(namespace, service name) */
    JOURNALS_BY_JOB,         /* KEY(namespace, job id) */
};

/* Adds the reasons that the allocation's journals do not have yet. So it may be repeated. */
void journals_extend(struct batch *batch, const struct allocation *allocation, const struct journals *news);
