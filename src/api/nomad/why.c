/* The routes behind `muster why`. They watch whatever an account is made from. */
#include "api/nomad/reading.h"

#include "base/dict.h"
#include "explain/explain.h"
#include "model/rights.h"
#include "server/launcher.h"
#include "state/catalog_tables.h"

enum {
    UTC_OFFSET_MAX = 24 * 60 * 60
};

static bool may_read_jobs(const void *rights, const char *namespace)
{
    return rights_manage(rights) || rights_allow(rights, RULE_NAMESPACE, namespace, CAN_READ_JOB);
}

static int inquire(const struct reading *reading, struct inquiry *out, struct error *err)
{
    const struct rights *rights = reading->request->identity;
    *out = (struct inquiry){
        .state = reading->state,
        .now = clock_wall(),
        .has_offset = !text_is_empty(http_query(reading->request, "utc_offset")),
        .may_see_nodes = rights_manage(rights) || rights_allow(rights, RULE_NODE, NULL, CAN_READ),
        .may_see = may_read_jobs,
        .context = rights,
    };
    if (http_query_as(reading->request, "utc_offset", &type_int, &out->utc_offset, err) < 0)
        return -1;
    if (out->utc_offset < -UTC_OFFSET_MAX || out->utc_offset > UTC_OFFSET_MAX)
        return error_of_kind(err, ERROR_INVALID,
                             "utc_offset counts seconds east of UTC, and is at most a day");
    return 0;
}

static void watch_job(struct reading *reading, const char *namespace, const char *id)
{
    struct key job = KEY(namespace, id);
    reading_get(reading, &listings_table, job);
    reading_find(reading, &allocations_table, ALLOCATIONS_BY_JOB, job);
    reading_find(reading, &evaluations_table, EVALUATIONS_BY_JOB, job);
    reading_find(reading, &deployments_table, DEPLOYMENTS_BY_JOB, job);
    reading_find(reading, &journals_table, JOURNALS_BY_JOB, job);
}

/* Maintenance mode and others' checks in the built-in catalog are in no journal. */
static void watch_catalog(struct reading *reading, const char *service)
{
    AUTO(free_text) char *folded = text_lower(text_dup(service));
    reading_find(reading, &catalog_entries_table, ENTRIES_BY_NAME, KEY(folded));
}

static void watch_catalog_of_job(struct reading *reading, const struct listing *listing)
{
    AUTO(dict_clear) struct dict watched = {0};
    cursor_each (
        journal, struct journal,
        state_find(reading->state, &journals_table, JOURNALS_BY_JOB, KEY(listing->namespace, listing->id)))
        if (!text_is_empty(journal->service) && journal->registry == PLACE_BUILTIN_CATALOG &&
            !dict_put(&watched, journal->service, reading))
            watch_catalog(reading, journal->service);
    if (watched.len)
        reading_find(reading, &catalog_nodes_table, BY_KEY, NO_KEY);
}

/* Whether there is no need to make the account: the read will block, and it would be thrown away. */
static bool is_no_news(const struct reading *reading)
{
    uint64_t seen = 0;
    http_query_as(reading->request, "index", &type_uint, &seen, NULL);
    return reading->waiter && reading->index <= seen;
}

static int answer(struct reading *reading, struct account *account)
{
    json_write(reading->json, &type_account, account);
    account_release(account);
    return 0;
}

static int read_job(struct reading *reading, struct error *err)
{
    struct inquiry inquiry;
    const struct listing *listing = reading_get_job(reading, err);
    if (!listing || inquire(reading, &inquiry, err) < 0)
        return -1;
    watch_job(reading, listing->namespace, listing->id);
    watch_catalog_of_job(reading, listing);
    if (job_is_parent(listing->job)) {
        reading_find(reading, &listings_table, BY_KEY, KEY(listing->namespace)); /* For its children. */
        job_next_launch(listing->job, inquiry.now, &inquiry.next_launch, NULL);
    }
    struct account account = {0};
    if (!is_no_news(reading))
        explain_job(&inquiry, listing, &account);
    return answer(reading, &account);
}

static int read_allocation(struct reading *reading, struct error *err)
{
    struct inquiry inquiry;
    const struct allocation *allocation = reading_get_by_id(reading, &allocations_table, "alloc", err);
    if (!allocation || inquire(reading, &inquiry, err) < 0)
        return -1;
    if (state_get(reading->state, &catalog_nodes_table, KEY(allocation->node_id)))
        reading_get(reading, &catalog_nodes_table, KEY(allocation->node_id));
    /* By each record's own index, so that a page is not woken by other allocations. */
    uint64_t index = reading->index;
    cursor_each (journal, struct journal, reading_find(reading, &journals_table, BY_KEY, KEY(allocation->id)))
        index = MAX(index, journal->record.modify_index);
    cursor_each (entry, struct catalog_entry,
                 reading_find(reading, &catalog_entries_table, ENTRIES_BY_ALLOCATION, KEY(allocation->id)))
        index = MAX(index, entry->record.modify_index);
    reading->index = index;
    struct account account = {0};
    explain_allocation(&inquiry, allocation, &account);
    return answer(reading, &account);
}

static int read_service(struct reading *reading, struct error *err)
{
    struct inquiry inquiry;
    if (inquire(reading, &inquiry, err) < 0)
        return -1;
    const char *name = http_param(reading->request, "name");
    reading_find(reading, &journals_table, JOURNALS_BY_SERVICE, KEY(reading->namespace, name));
    watch_catalog(reading, name);
    reading_find(reading, &catalog_nodes_table, BY_KEY, NO_KEY);
    reading_find(reading, &listings_table, BY_KEY, KEY(reading->namespace));
    struct account account = {0};
    if (!explain_service(&inquiry, reading->namespace, name, &account)) {
        account_release(&account);
        return error_of_kind(err, ERROR_NOT_FOUND, "service not found");
    }
    vec_each (job, &account.job_ids)
        watch_job(reading, reading->namespace, *job);
    return answer(reading, &account);
}

static int read_node(struct reading *reading, struct error *err)
{
    struct inquiry inquiry;
    const struct node *node = reading_get_by_id(reading, &nodes_table, "node", err);
    if (!node || inquire(reading, &inquiry, err) < 0)
        return -1;
    cursor_each (allocation, struct allocation,
                 reading_find(reading, &allocations_table, ALLOCATIONS_BY_NODE, KEY(node->id)))
        if (!allocation_has_ended(allocation))
            reading_find(reading, &journals_table, BY_KEY, KEY(allocation->id));
    struct account account = {0};
    if (!is_no_news(reading))
        explain_node(&inquiry, node, &account);
    return answer(reading, &account);
}

static int read_matches(struct reading *reading, struct error *err)
{
    struct inquiry inquiry;
    const char *name = http_query(reading->request, "name");
    if (text_is_empty(name))
        return error_of_kind(err, ERROR_INVALID, "say what to search for with ?name=");
    if (inquire(reading, &inquiry, err) < 0)
        return -1;
    reading->index = state_index(reading->state);
    AUTO(subject_matches_clear) struct subject_matches matches = {0};
    find_subjects(&inquiry, reading->namespace, name, http_query_flag(reading->request, "similar"), &matches);
    json_write(reading->json, &type_subject_matches, &matches);
    return 0;
}

/* ---- The list of services ---- */

static void write_service(const struct reading *reading, const struct service_instances *instances)
{
    static const char *const titles[] = {"Critical", "Pending", "Warning", "Passing"};
    AUTO(strlist_clear) struct strlist jobs = {0}, tags = {0};
    int64_t counts[ARRAY_LEN(titles)] = {0};
    vec_each (instance, instances) {
        counts[instance->standing]++;
        strlist_add(&jobs, instance->job_id);
        strlist_add_all(&tags, &instance->tags);
    }
    strlist_sort_unique(&jobs);
    strlist_sort_unique(&tags);

    const struct service_instance *first = instances->items;
    struct json_writer *json = reading->json;
    json_begin_object(json);
    json_string(json_key(json, "Name"), first->service);
    json_string(json_key(json, "Namespace"), first->allocation->namespace);
    json_write_only(json, &type_service_instance, first, "Registry", "Provider");
    json_write(json_key(json, "Jobs"), &type_strlist, &jobs);
    json_write(json_key(json, "Tags"), &type_strlist, &tags);
    for (size_t at = ARRAY_LEN(titles); at-- > 0;)
        json_int(json_key(json, titles[at]), counts[at]);
    if (http_query_flag(reading->request, "instances"))
        json_write(json_key(json, "Instances"), LIST_OF(&type_service_instance), instances);
    json_end_object(json);
}

static int list_services(struct reading *reading, UNUSED struct error *err)
{
    struct key scope = text_equal(reading->namespace, "*") ? NO_KEY : KEY(reading->namespace);
    struct cursor journals = reading_find(reading, &journals_table, JOURNALS_BY_SERVICE, scope);
    reading_find(reading, &summaries_table, BY_KEY, scope); /* An allocation's end changes its job's. */
    reading_find(reading, &catalog_entries_table, BY_KEY, NO_KEY);
    reading_find(reading, &catalog_nodes_table, BY_KEY, NO_KEY);
    json_begin_array(reading->json);
    for (const struct journal *journal; !is_no_news(reading) && (journal = cursor_next(&journals));) {
        struct key service = KEY(journal->namespace, journal->service);
        AUTO(service_instances_clear) struct service_instances instances = {0};
        if (may_read_jobs(reading->request->identity, journal->namespace))
            find_instances(reading->state,
                           state_find(reading->state, &journals_table, JOURNALS_BY_SERVICE, service),
                           &instances);
        if (instances.len)
            write_service(reading, &instances);
        service.number = 1; /* Past all of this name. */
        cursor_seek(&journals, service);
    }
    json_end_array(reading->json);
    return 0;
}

const struct route why_routes[] = {
    {METHOD_GET, "/v1/why/job/*id", MAY_READ_JOB, READ(read_job)},
    {METHOD_GET, "/v1/why/allocation/:id", MAY_READ_JOB, READ(read_allocation)},
    {METHOD_GET, "/v1/why/service/:name", MAY_READ_JOB, READ(read_service)},
    {METHOD_GET, "/v1/why/node/:id", MAY_READ_NODE, READ(read_node)},
    {METHOD_GET, "/v1/why/services", MAY_READ_JOB, READ(list_services)},
    {METHOD_GET, "/v1/why/search", MAY_SEARCH, READ(read_matches)},
    {0},
};
