#include "api/nomad/allocation_view.h"
#include "api/nomad/writing.h"

static int list_allocations(struct reading *reading, struct error *err)
{
    return reading_list(reading, &allocation_list, err);
}

static int read_allocation(struct reading *reading, struct error *err)
{
    const struct allocation *allocation = reading_get_by_id(reading, &allocations_table, "alloc", err);
    if (!allocation)
        return -1;
    write_allocation(reading->json, allocation);
    return 0;
}

static int stop_allocation(struct writing *writing, struct transaction *tx, struct error *err)
{
    return allocation_stop(tx, writing->id, http_query_flag(writing->request, "no_shutdown_delay"),
                           &writing->outcome, err);
}

const struct route allocation_routes[] = {
    {METHOD_GET, "/v1/allocations", MAY_READ_JOB, READ(list_allocations)},
    {METHOD_GET, "/v1/allocation/:id", MAY_READ_JOB, READ(read_allocation)},
    {METHOD_WRITE, "/v1/allocation/:id/stop", MAY_CHANGE_ALLOCATION, WRITE(NULL, stop_allocation)},
    {0},
};
