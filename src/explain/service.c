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
    const struct allocation *lost;  /* The latest that was lost while it had an entry; or NULL. */
    bool may_linger;                /* That entry is in Consul, where only its node can withdraw it. */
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

static void note_loss(const struct state *state, const struct journal *journal,
                      const struct allocation *allocation, struct providers *providers)
{
    if (allocation->client_status != CLIENT_LOST ||
        (providers->lost && end_of(providers->lost) >= end_of(allocation)))
        return;
    struct service_instance instance = instance_of(state, journal, allocation);
    const struct node *node = state_node(state, allocation->node_id);
    if (instance.is_registered) {
        providers->lost = allocation;
        providers->may_linger = journal->registry == PLACE_CONSUL && !(node && node->status == NODE_READY);
    }
    vec_clear(&instance.checks);
}

static void add_declarers(struct teller *teller, const char *namespace, const char *name,
                          struct providers *providers)
{
    size_t unplaced = 0;
    cursor_each (listing, struct listing, state_find(teller->state, &listings_table, BY_KEY, KEY(namespace)))
        vec_each (group, &listing->job->groups) {
            if (!declares(group, name))
                continue;
            if (!providers->declarer || providers->declarer->job->stop)
                providers->declarer = listing;
            strlist_add(&teller->account->job_ids, listing->id);
            /* Each takes a walk over the nodes, and a service may be declared by thousands of launches. */
            if (unplaced < TOLD_IN_FULL_MAX)
                unplaced += tell_placement(teller, listing, group->name);
            cursor_each (allocation, struct allocation,
                         state_job_allocations(teller->state, namespace, listing->id))
                if (text_equal(allocation->task_group, group->name) &&
                    (!allocation_is_terminal(allocation) || allocation->job_index == listing->job_index))
                    add_provider(providers, allocation);
        }
    if (unplaced == TOLD_IN_FULL_MAX)
        admit_gap(teller, "This answer stops at %d groups that cannot be placed.", TOLD_IN_FULL_MAX);
    strlist_sort_unique(&teller->account->job_ids);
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

static struct phrase last_instance_in_words(const struct teller *teller, const struct providers *providers)
{
    nanos withdrawn = 0, lost = providers->lost ? end_of(providers->lost) : 0;
    vec_each (write, &teller->account->writes)
        if (text_equal(write->operation, "deregister"))
            withdrawn = MAX(withdrawn, write->time);
    if (providers->lost && (providers->may_linger || lost > withdrawn))
        return phrase_of(" One was lost with node \"%s\" at %s%s.", text_or_empty(providers->lost->node_name),
                         clock_of(teller, lost).text,
                         providers->may_linger
                             ? ": Consul still sends it traffic if its task and its Consul agent run on"
                             : "");
    return withdrawn ? phrase_of(" The last was withdrawn at %s.", clock_of(teller, withdrawn).text)
                     : phrase_of("%s", "");
}

static void tell_absence(struct teller *teller, const char *name, const struct providers *providers)
{
    teller->is_unsettled = true;
    vec_each (each, &providers->live)
        if (!allocation_has_ended(*each) && has_lost_reasons(teller->state, *each)) {
            add_finding(teller, (struct about){*each}, CONCERN_NOTE, "unrecorded",
                        "Service \"%s\" may or may not get traffic: the record of allocation %.8s "
                        "overflowed, so ask the registry.",
                        name, (*each)->id);
            return;
        }
    const struct listing *declarer = providers->declarer;
    bool is_wanted = declarer && !declarer->job->stop && !job_is_batch(declarer->job);
    struct phrase job =
        !declarer ? phrase_of("no running job is known to declare it")
        : declarer->job->stop
            ? phrase_of("job \"%s\", which declares it, is stopped", declarer->id)
            : phrase_of("job \"%s\" declares it, but no task that provides it is running", declarer->id);
    *vec_insert(&teller->account->findings, 0) = (struct finding){
        text_dup("no-instances"), is_wanted ? CONCERN_PROBLEM : CONCERN_NOTE,
        text_format("Service \"%s\" has no instance%s: %s.%s", name,
                    providers->may_linger ? " that the servers know of" : ", and gets no traffic", job.text,
                    last_instance_in_words(teller, providers).text)};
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
            strlist_add(&out->job_ids, allocation->job_id);
            note_loss(teller.state, journal, allocation, &providers);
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
        tell_absence(&teller, name, &providers);

    allocations_add_newest_first(&providers.live, &providers.past);
    tell_timelines(&teller, &providers.live, name);
    teller_finish(&teller);
    return true;
}
