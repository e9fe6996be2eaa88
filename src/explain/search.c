/* What a name may stand for. */
#include "explain/teller.h"

#include "state/catalog_tables.h"

#include <string.h>

enum {
    MATCHES_OF_A_KIND_MAX = 20
};

#define AT(member) offsetof(struct subject_match, member)
static const struct field match_fields[] = {
    {"Subject", NULL, &type_subject_name, AT(subject), .flags = FIELD_INLINE},
    {"Exact", NULL, &type_bool, AT(is_exact)},
    {0},
};
#undef AT
static const struct type type_match = STRUCT_TYPE(struct subject_match, match_fields);
const struct type type_subject_matches = {
    .kind = TYPE_LIST, .size = sizeof(struct subject_matches), .element = &type_match};

struct search {
    const struct inquiry *inquiry;
    const char *namespace, *word;
    const char *job_namespace; /* Of the job whose services are being offered. */
    struct subject_matches *out;
    bool takes_similar;
    size_t counts[ABOUT_NODE + 1];
};

bool inquiry_may_see(const struct inquiry *inquiry, const char *namespace)
{
    return !inquiry->may_see || inquiry->may_see(inquiry->context, namespace);
}

void group_visit_services(const struct task_group *group,
                          void (*visit)(const struct service *service, void *context), void *context)
{
    vec_each (service, &group->services)
        visit(service, context);
    vec_each (task, &group->tasks)
        vec_each (service, &task->services)
            visit(service, context);
}

static bool is_in_scope(const struct search *search, const char *namespace)
{
    return (text_equal(search->namespace, "*") || text_equal(search->namespace, namespace)) &&
           inquiry_may_see(search->inquiry, namespace);
}

static bool is_similar(const struct search *search, const char *name)
{
    struct suggestion suggestion = {search->word};
    if (search->takes_similar)
        suggestion_offer(&suggestion, name);
    return suggestion.best != NULL;
}

static void offer(struct search *search, enum subject_kind kind, const char *namespace, const char *id,
                  const char *name)
{
    bool is_exact = text_equal(id, search->word) || (kind != ABOUT_JOB && text_equal(name, search->word));
    if (!is_exact && !text_starts_with(id, search->word) &&
        !(kind == ABOUT_NODE && text_starts_with(name, search->word)) &&
        !is_similar(search, kind == ABOUT_NODE ? name : id))
        return;
    if (search->counts[kind] >= (is_exact ? 2 : 1) * MATCHES_OF_A_KIND_MAX)
        return;
    vec_each (known, search->out)
        if (known->subject.kind == kind && text_equal(known->subject.id, id) &&
            text_equal(known->subject.namespace, namespace))
            return;
    search->counts[kind]++;
    vec_push(search->out,
             (struct subject_match){{kind, text_dup(id), text_dup(name), text_dup(namespace)}, is_exact});
}

static void offer_declared(const struct service *service, void *context)
{
    struct search *search = context;
    if (!strstr(text_or_empty(service->name), "${"))
        offer(search, ABOUT_SERVICE, search->job_namespace, service->name, service->name);
}

/* Jobs, and the services that they declare or their allocations have had. */
static void search_jobs(struct search *search)
{
    const struct state *state = search->inquiry->state;
    const char *searched = NULL;
    cursor_each (listing, struct listing, state_all(state, &listings_table)) {
        if (!is_in_scope(search, listing->namespace))
            continue;
        offer(search, ABOUT_JOB, listing->namespace, listing->id, listing->job->name);
        search->job_namespace = listing->namespace;
        vec_each (group, &listing->job->groups)
            group_visit_services(group, offer_declared, search);
        if (text_equal(searched, listing->namespace))
            continue;
        searched = listing->namespace;
        struct cursor journals =
            state_find_prefix(state, &journals_table, JOURNALS_BY_SERVICE, KEY(searched, search->word));
        for (const struct journal *journal; (journal = cursor_next(&journals));) {
            offer(search, ABOUT_SERVICE, searched, journal->service, journal->service);
            cursor_seek(&journals, NUMBERED_KEY(1, searched, journal->service));
        }
    }
}

/* By the start of an ID, or by a whole name such as "web.cache[0]", which means the live one. */
static void search_allocations(struct search *search)
{
    const struct state *state = search->inquiry->state;
    cursor_each (allocation, struct allocation,
                 state_find_prefix(state, &allocations_table, BY_KEY, KEY(search->word))) {
        if (search->counts[ABOUT_ALLOCATION] >= MATCHES_OF_A_KIND_MAX)
            break;
        if (inquiry_may_see(search->inquiry, allocation->namespace))
            offer(search, ABOUT_ALLOCATION, allocation->namespace, allocation->id, allocation->name);
    }
    if (!text_ends_with(search->word, "]"))
        return;
    cursor_each (listing, struct listing, state_all(state, &listings_table))
        if (text_starts_with(search->word, listing->id) && is_in_scope(search, listing->namespace))
            cursor_each (allocation, struct allocation,
                         state_job_allocations(state, listing->namespace, listing->id))
                if (text_is_empty(allocation->next_allocation) && allocation->desired_status == DESIRED_RUN)
                    offer(search, ABOUT_ALLOCATION, allocation->namespace, allocation->id, allocation->name);
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct subject_name *x = &((const struct subject_match *)a)->subject;
    const struct subject_name *y = &((const struct subject_match *)b)->subject;
    return x->kind != y->kind ? COMPARE(x->kind, y->kind)
                              : key_compare(KEY(x->namespace, x->id), KEY(y->namespace, y->id));
}

void find_subjects(const struct inquiry *inquiry, const char *namespace, const char *name, bool similar,
                   struct subject_matches *out)
{
    struct search search = {inquiry, namespace, name, .out = out, .takes_similar = similar};
    search_jobs(&search);
    search_allocations(&search);
    AUTO(free_text) char *folded = text_lower(text_dup(name));
    if (is_in_scope(&search, "default"))
        cursor_each (entry, struct catalog_entry,
                     state_find(inquiry->state, &catalog_entries_table, ENTRIES_BY_NAME, KEY(folded)))
            if (text_is_empty(entry->allocation_id))
                offer(&search, ABOUT_SERVICE, "default", entry->service.name, entry->service.name);
    if (inquiry->may_see_nodes)
        cursor_each (node, struct node, state_all(inquiry->state, &nodes_table))
            offer(&search, ABOUT_NODE, NULL, node->id, node->name);
    vec_sort(out, by_kind_and_name);
}
