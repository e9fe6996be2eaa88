/* One page of allocations with the counts of all, so that the web page's cost does not grow with a job. */
#include "api/nomad/access.h"
#include "api/nomad/allocation_view.h"

#include <string.h>

enum {
    PAGE_SIZE_DEFAULT = 50,
    PAGE_SIZE_MAX = 500,
    STATUS_COUNT = CLIENT_UNKNOWN + 1
};

struct page_request {
    const char *job_id, *node_id, *search;
    bool has_status;
    enum client_status status;
    uint64_t offset, size;
};

/* What it sorts by is copied, since a million records do not fit in any cache. */
struct candidate {
    bool has_ended;
    uint64_t create_index;
    const struct allocation *allocation;
};

struct census {
    uint64_t by_status[STATUS_COUNT], matching;
    int64_t cpu, memory_mb;
    VEC(struct candidate) first; /* Holds the first offset + size, and perhaps more. */
};

/* The live ones come first, and then the newest. */
static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->has_ended != b->has_ended)
        return COMPARE(a->has_ended, b->has_ended);
    if (a->create_index != b->create_index)
        return COMPARE(b->create_index, a->create_index);
    int by_name = strverscmp(a->allocation->name, b->allocation->name);
    return by_name ? by_name : strcmp(a->allocation->id, b->allocation->id);
}

static void keep_first(struct census *census, size_t count)
{
    vec_sort(&census->first, compare_candidates);
    census->first.len = MIN(census->first.len, count);
}

static bool matches(const struct page_request *page, const struct allocation *allocation)
{
    if (page->has_status && allocation->client_status != page->status)
        return false;
    return !*page->search || text_starts_with(allocation->id, page->search) ||
           strcasestr(allocation->name, page->search) ||
           strcasestr(text_or_empty(allocation->node_name), page->search);
}

static void count(struct census *census, const struct page_request *page, const struct allocation *allocation)
{
    census->by_status[allocation->client_status]++;
    if (*page->node_id && allocation_holds_resources(allocation)) {
        vec_each (task, &allocation->resources.tasks) {
            census->cpu += task->value.cpu.shares;
            census->memory_mb += task->value.memory.mb;
        }
    }
    if (!matches(page, allocation))
        return;
    census->matching++;

    size_t wanted = page->offset + page->size;
    struct candidate candidate = {allocation_has_ended(allocation), allocation->record.create_index,
                                  allocation};
    /* After the first sort, that many are in order, and whatever follows the last of them cannot count. */
    bool is_sorted = census->matching > 2 * wanted;
    if (is_sorted && compare_candidates(&candidate, &census->first.items[wanted - 1]) > 0)
        return;
    vec_push(&census->first, candidate);
    if (census->first.len == 2 * wanted)
        keep_first(census, wanted);
}

static int read_request(const struct http_request *request, struct page_request *page, struct error *err)
{
    *page = (struct page_request){
        .job_id = text_or_empty(http_query(request, "job")),
        .node_id = text_or_empty(http_query(request, "node")),
        .search = text_or_empty(http_query(request, "search")),
        .has_status = !text_is_empty(http_query(request, "status")),
        .size = PAGE_SIZE_DEFAULT,
    };
    if (http_query_as(request, "status", &type_client_status, &page->status, err) < 0 ||
        http_query_as(request, "offset", &type_uint, &page->offset, err) < 0 ||
        http_query_as(request, "per_page", &type_uint, &page->size, err) < 0)
        return -1;
    if (page->size < 1 || page->size > PAGE_SIZE_MAX)
        return error_of_kind(err, ERROR_INVALID, "per_page must be from 1 to %d", PAGE_SIZE_MAX);
    page->offset = MIN(page->offset, UINT32_MAX);
    return 0;
}

static struct cursor find_scope(struct reading *reading, const struct page_request *page)
{
    if (*page->job_id)
        return reading_find(reading, &allocations_table, ALLOCATIONS_BY_JOB,
                            KEY(reading->namespace, page->job_id));
    if (*page->node_id)
        return reading_find(reading, &allocations_table, ALLOCATIONS_BY_NODE, KEY(page->node_id));
    return reading_find(reading, &allocations_table, BY_KEY, NO_KEY);
}

static void write_page(struct reading *reading, const struct census *census, size_t offset)
{
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_begin_object(json_key(json, "Counts"));
    for (enum client_status status = 0; status < (enum client_status)STATUS_COUNT; status++)
        json_uint(json_key(json, enum_name(&type_client_status, (int)status)), census->by_status[status]);
    json_end_object(json);
    json_uint(json_key(json, "Matching"), census->matching);
    json_int(json_key(json, "CPU"), census->cpu);
    json_int(json_key(json, "MemoryMB"), census->memory_mb);
    json_begin_array(json_key(json, "Allocations"));
    for (size_t at = offset; at < census->first.len; at++)
        write_allocation_stub(reading, census->first.items[at].allocation);
    json_end_array(json);
    json_end_object(json);
}

static int read_page(struct reading *reading, struct error *err)
{
    struct page_request page;
    if (read_request(reading->request, &page, err) < 0)
        return -1;
    /* Those of a purged job of that name are not this job's. */
    const struct listing *listing =
        *page.job_id ? reading_get(reading, &listings_table, KEY(reading->namespace, page.job_id)) : NULL;
    bool is_everywhere = text_equal(reading->namespace, "*");

    struct census census = {0};
    cursor_each (allocation, struct allocation, find_scope(reading, &page))
        if ((is_everywhere || text_equal(allocation->namespace, reading->namespace)) &&
            (!listing || listing_has_version(listing, allocation->job_index)) &&
            request_may_see(reading->request, &allocations_table, allocation))
            count(&census, &page, allocation);
    keep_first(&census, page.offset + page.size);
    write_page(reading, &census, page.offset);
    vec_clear(&census.first);
    return 0;
}

const struct route allocation_page_routes[] = {
    {METHOD_GET, "/v1/allocations/page", MAY_READ_JOB, READ(read_page)},
    {0},
};
