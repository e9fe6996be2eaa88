#include "explain/teller.h"

#include "base/dict.h"
#include "state/catalog_tables.h"

struct declaration {
    const char *name;
    bool is_found;
};

static void match_name(const struct service *service, void *context)
{
    struct declaration *wanted = context;
    wanted->is_found |= text_equal(service->name, wanted->name);
}

static bool declares(const struct task_group *group, const char *name)
{
    struct declaration wanted = {name};
    group_visit_services(group, match_name, &wanted);
    return wanted.is_found;
}

/* Everyone who has or should have an instance. */
struct providers {
    struct dict seen; /* By allocation ID. */
    struct roll live, past;
    const struct listing *declarer; /* One of the jobs that declare it. */
};

static void providers_clear(struct providers *providers)
{
    dict_clear(&providers->seen);
    vec_clear(&providers->live);
    vec_clear(&providers->past);
}

static void add_provider(struct providers *providers, const struct allocation *allocation)
{
    bool is_settled =
        allocation->desired_status != DESIRED_RUN || !text_is_empty(allocation->next_allocation);
    if (!dict_put(&providers->seen, allocation->id, providers))
        vec_push(is_settled ? &providers->past : &providers->live, allocation);
}

static void add_job(struct account *account, const char *id)
{
    if (!strlist_has(&account->job_ids, id))
        strlist_add(&account->job_ids, id);
}

static void add_declarers(struct teller *teller, const char *namespace, const char *name,
                          struct providers *providers)
{
    cursor_each (listing, struct listing, state_find(teller->state, &listings_table, BY_KEY, KEY(namespace)))
        vec_each (group, &listing->job->groups) {
            if (!declares(group, name))
                continue;
            if (!providers->declarer || providers->declarer->job->stop)
                providers->declarer = listing;
            add_job(teller->account, listing->id);
            tell_placement(teller, listing, group->name);
            cursor_each (allocation, struct allocation,
                         state_job_allocations(teller->state, namespace, listing->id))
                if (text_equal(allocation->task_group, group->name) &&
                    (!allocation_is_terminal(allocation) || allocation->job_index == listing->job_index))
                    add_provider(providers, allocation);
        }
}

/* Returns how many there are. */
static size_t tell_outsiders(struct teller *teller, const char *namespace, const char *name)
{
    AUTO(free_text) char *folded = text_lower(text_dup(name));
    size_t count = 0, failing = 0;
    cursor_each (entry, struct catalog_entry,
                 state_find(teller->state, &catalog_entries_table, ENTRIES_BY_NAME, KEY(folded)))
        if (text_is_empty(entry->allocation_id) && text_equal(namespace, "default")) {
            count++;
            failing += registration_status(&entry->service) == HEALTH_CRITICAL;
        }
    if (count)
        add_finding(
            teller, IN_GENERAL, failing ? CONCERN_PROBLEM : CONCERN_OK, "outside",
            "The built-in catalog has %s of \"%s\" that no job made, %zu of them critical. No history is "
            "kept of such entries.",
            count_of((int64_t)count, "instance").text, name, failing);
    return count;
}

static void tell_absence(struct teller *teller, const char *name, const struct listing *declarer)
{
    const struct registry_write *last = NULL;
    vec_each (write, &teller->account->writes)
        if (text_equal(write->operation, "deregister") && (!last || write->time > last->time))
            last = write;
    bool is_wanted = declarer && !declarer->job->stop && !job_is_batch(declarer->job);
    struct phrase job =
        !declarer ? phrase_of("no running job is known to declare it")
        : declarer->job->stop
            ? phrase_of("job \"%s\", which declares it, is stopped", declarer->id)
            : phrase_of("job \"%s\" declares it, but no task that provides it is running", declarer->id);
    teller->is_unsettled = true;
    *vec_insert(&teller->account->findings, 0) = (struct finding){
        text_dup("no-instances"), is_wanted ? CONCERN_PROBLEM : CONCERN_NOTE,
        text_format("Service \"%s\" has no instance, and gets no traffic: %s.%s", name, job.text,
                    last ? phrase_of(" The last was withdrawn at %s.", clock_of(teller, last->time).text).text
                         : "")};
}

bool explain_service(const struct inquiry *inquiry, const char *namespace, const char *name,
                     struct account *out)
{
    struct teller teller = teller_start(inquiry, out, ABOUT_SERVICE, namespace, name, name);
    struct cursor journals =
        state_find(teller.state, &journals_table, JOURNALS_BY_SERVICE, KEY(namespace, name));
    AUTO(providers_clear) struct providers providers = {0};
    cursor_each (journal, struct journal, journals) {
        const struct allocation *allocation = state_allocation(teller.state, journal->allocation_id);
        if (allocation) {
            add_provider(&providers, allocation);
            add_job(out, allocation->job_id);
            tell_writes(&teller, journal);
        }
    }
    find_instances(teller.state, journals, &out->instances);
    tell_services(&teller, &out->instances);
    add_declarers(&teller, namespace, name, &providers);
    tell_most_troubled(&teller, &providers.live);
    size_t outsiders = tell_outsiders(&teller, namespace, name);
    if (!providers.declarer && !providers.seen.len && !outsiders)
        return false;
    if (!out->instances.len && !outsiders)
        tell_absence(&teller, name, providers.declarer);

    allocations_add_newest_first(&providers.live, &providers.past);
    tell_timelines(&teller, &providers.live, name);
    teller_finish(&teller);
    return true;
}
