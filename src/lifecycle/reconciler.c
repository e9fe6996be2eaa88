/* The set of entries, their queues, and when the registry is listed. */
#include "base/backoff.h"
#include "base/hash.h"
#include "lifecycle/reconciler_private.h"

#define LISTING_GAP (2 * SECOND)
#define HURRIED_GAP (200 * MILLISECOND)
#define HURRIED_GAP_PER_ENTRY (500 * MICROSECOND) /* A long list is dear to read. */
#define FIRST_RETRY (125 * MILLISECOND)
#define LONGEST_RETRY SECOND

#define AT(member) offsetof(struct registry_echo, member)
static const struct field echo_fields[] = {
    {"Fingerprint", NULL, &type_string, AT(fingerprint)},
    {"Service", NULL, POINTER_TO(&type_registration), AT(service)},
    {"Sidecar", NULL, POINTER_TO(&type_registration), AT(sidecar)},
    {"OwnTags", NULL, &type_strlist, AT(own_tags)},
    {0},
};
#undef AT
const struct type type_registry_echo = STRUCT_TYPE(struct registry_echo, echo_fields);

bool registry_runs_check(const struct registry_traits *traits, const struct health_check *check)
{
    return traits->runs_checks && check->definition.kind != HEALTH_KIND_SCRIPT;
}

/* ---- Entries ---- */

struct reconciled *reconciled_add(struct reconciler *reconciler, const char *id, const char *allocation_id)
{
    struct cohort *cohort = dict_get(&reconciler->cohorts, text_or_empty(allocation_id));
    if (!cohort) {
        cohort = NEW(struct cohort);
        cohort->allocation_id = text_dup(text_or_empty(allocation_id));
        dict_put(&reconciler->cohorts, cohort->allocation_id, cohort);
    }
    struct reconciled *entry = NEW(struct reconciled);
    entry->id = text_dup(id);
    entry->cohort = cohort;
    dict_put(&reconciler->by_id, id, entry);
    list_append(&reconciler->all, &entry->in_all);
    list_append(&cohort->members, &entry->in_cohort);
    return entry;
}

static void reconciled_free(struct reconciler *reconciler, struct reconciled *entry)
{
    dict_remove(&reconciler->by_id, entry->id);
    link_remove(&entry->in_all);
    link_remove(&entry->in_cohort);
    link_remove(&entry->in_queue);
    if (!list_first(&entry->cohort->members)) {
        dict_remove(&reconciler->cohorts, entry->cohort->allocation_id);
        free(entry->cohort->allocation_id);
        free(entry->cohort);
    }
    for (int part = 0; part < PART_COUNT; part++)
        strlist_clear(&entry->parts[part].checks);
    type_clear(&type_registry_echo, &entry->echo);
    strlist_clear(&entry->listed_tags);
    strlist_clear(&entry->reports);
    drift_clear(&entry->drift);
    breaker_reset(&entry->breaker);
    free(entry->target);
    free(entry->trouble);
    free(entry->id);
    free(entry);
}

void reconciled_review(struct reconciler *reconciler, struct reconciled *entry)
{
    if (entry->is_busy)
        return;
    link_remove(&entry->in_queue);
    struct registry_step step;
    enum part_name part;
    if (!reconciled_plan(reconciler, entry, &step, &part)) {
        entry->not_before = 0;
        entry->failures = 0;
        if (entry->wanted)
            return;
        reconciler->observer->changed(reconciler->context, entry->cohort->allocation_id);
        reconciled_free(reconciler, entry);
    } else if (entry->not_before) {
        list_append(&reconciler->waiting, &entry->in_queue);
        reconciler->wake_at = MIN(reconciler->wake_at, entry->not_before);
    } else {
        list_append(entry->wanted ? &reconciler->ready : &reconciler->leaving, &entry->in_queue);
    }
}

bool reconciled_complain(struct reconciler *reconciler, struct reconciled *entry, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);
    if (!entry->wanted || text_equal(message, entry->trouble))
        return false;
    text_replace(&entry->trouble, TAKE(message));
    reconciler->observer->troubled(entry->owner, entry->trouble);
    return true;
}

/* What held the last write back says nothing about a different one. */
static void start_afresh(struct reconciled *entry)
{
    entry->not_before = 0;
    entry->failures = 0;
    breaker_reset(&entry->breaker);
}

static bool gains_a_check(const struct reconciled *entry)
{
    for (int at = 0; at < PART_COUNT; at++) {
        const struct registration *wanted = reconciled_wanted(entry, (enum part_name)at);
        if (wanted && entry->parts[at].may_exist)
            vec_each (check, &wanted->checks)
                if (!strlist_has(&entry->parts[at].checks, check->id))
                    return true;
    }
    return false;
}

/* ---- The whole ---- */

struct reconciler *reconciler_new(const char *node_id, const struct registry_traits *traits,
                                  const struct reconciler_observer *observer, void *context)
{
    struct reconciler *reconciler = NEW(struct reconciler);
    *reconciler = (struct reconciler){.node_id = node_id,
                                      .traits = traits,
                                      .observer = observer,
                                      .context = context,
                                      .wake_at = NANOS_NEVER,
                                      .wants_listing = true,
                                      .changes = 1};
    return reconciler;
}

void reconciler_free(struct reconciler *reconciler)
{
    list_each (entry, &reconciler->all, struct reconciled, in_all)
        reconciled_free(reconciler, entry);
    dict_clear(&reconciler->by_id);
    dict_clear(&reconciler->cohorts);
    map_clear(&reconciler->counts.repairs);
    free(reconciler->outage);
    free(reconciler);
}

void reconciler_want(struct reconciler *reconciler, const struct registration *registration, void *owner,
                     const struct registry_echo *stored)
{
    struct reconciled *entry = dict_get(&reconciler->by_id, registration->id);
    if (!entry) {
        entry = reconciled_add(reconciler, registration->id,
                               strmap_get(&registration->meta, REGISTRATION_ALLOCATION_KEY));
        if (stored && !reconciler->has_listed)
            type_copy(&type_registry_echo, &entry->echo, stored);
    }
    uint64_t version = hash_add_text(0, registration_fingerprint(registration));
    bool is_same = entry->wanted && entry->version == version;
    entry->version = version;
    entry->wanted = registration;
    entry->owner = owner;
    if (is_same)
        return;
    reconciler->changes++;
    entry->awaits_listing = !reconciler->traits->is_faithful && gains_a_check(entry);
    if (entry->awaits_listing) {
        reconciler_refresh(reconciler);
        entry->touched = reconciler->changes; /* A listing that is under way is too old. */
    }
    start_afresh(entry);
    drift_clear(&entry->drift);
    reconciled_review(reconciler, entry);
}

void reconciler_drop(struct reconciler *reconciler, const char *id)
{
    struct reconciled *entry = dict_get(&reconciler->by_id, id);
    if (!entry || !entry->wanted)
        return;
    entry->wanted = NULL;
    entry->owner = NULL;
    entry->was_refused = false;
    text_set(&entry->echo.fingerprint, NULL);
    text_set(&entry->trouble, NULL);
    start_afresh(entry);
    reconciled_review(reconciler, entry);
}

void reconciler_report(struct reconciler *reconciler, const char *id, const char *check_id)
{
    struct reconciled *entry = dict_get(&reconciler->by_id, id);
    if (!entry || !entry->wanted)
        return;
    reconciled_add_report(entry, check_id);
    if (!link_is_listed(&entry->in_queue))
        reconciled_review(reconciler, entry);
}

void reconciler_start(struct reconciler *reconciler)
{
    reconciler->is_started = true;
}

void reconciler_refresh(struct reconciler *reconciler)
{
    reconciler->wants_listing = true;
    reconciler->changes++;
}

void reconciler_hurry(struct reconciler *reconciler, bool hurried)
{
    reconciler->is_hurried = hurried;
}

bool reconciler_holds(const struct reconciler *reconciler, const char *id)
{
    const struct reconciled *entry = dict_get(&reconciler->by_id, id);
    return entry && reconciled_is_current(entry) && entry->is_confirmed && !entry->drift.field;
}

bool reconciler_may_hold(const struct reconciler *reconciler, const char *id)
{
    const struct reconciled *entry = dict_get(&reconciler->by_id, id);
    return !reconciler->has_listed || (entry && entry->parts[PART_SERVICE].may_exist);
}

bool reconciler_has_withdrawn(const struct reconciler *reconciler, const char *allocation_id)
{
    if (reconciler->outage)
        return true;
    if (!reconciler->has_listed)
        return false;
    const struct cohort *cohort = dict_get(&reconciler->cohorts, allocation_id);
    if (cohort)
        list_each (entry, &cohort->members, struct reconciled, in_cohort)
            if (!entry->wanted && !entry->failures)
                return false;
    return true;
}

const struct registry_echo *reconciler_echo(const struct reconciler *reconciler, const char *id)
{
    const struct reconciled *entry = dict_get(&reconciler->by_id, id);
    return &entry->echo;
}

const char *reconciler_outage(const struct reconciler *reconciler)
{
    return reconciler->outage;
}

bool reconciler_is_quiet(const struct reconciler *reconciler)
{
    return reconciler->changes == reconciler->changes_parsed;
}

/* ---- Steps ---- */

static nanos next_listing(const struct reconciler *reconciler)
{
    if (!reconciler->is_started || reconciler->is_listing)
        return NANOS_NEVER;
    if (reconciler->wants_listing)
        return 0;
    if (reconciler->outage)
        return reconciler->listing_ended + backoff(FIRST_RETRY, reconciler->failures, LONGEST_RETRY);
    if (reconciler->traits->is_faithful)
        return NANOS_NEVER;
    nanos hurried = HURRIED_GAP + (nanos)reconciler->by_id.len * HURRIED_GAP_PER_ENTRY;
    return reconciler->listing_ended + (reconciler->is_hurried ? MIN(hurried, LISTING_GAP) : LISTING_GAP);
}

static bool may_write(const struct reconciler *reconciler)
{
    return reconciler->has_listed && !reconciler->outage &&
           reconciler->steps_under_way < reconciler->traits->parallel_steps;
}

static void wake_the_waiting(struct reconciler *reconciler, nanos now)
{
    reconciler->wake_at = NANOS_NEVER;
    list_each (entry, &reconciler->waiting, struct reconciled, in_queue) {
        if (entry->not_before > now) {
            reconciler->wake_at = MIN(reconciler->wake_at, entry->not_before);
            continue;
        }
        entry->not_before = 0;
        reconciled_review(reconciler, entry);
    }
}

bool reconciler_next(struct reconciler *reconciler, nanos now, struct registry_step *step)
{
    if (now >= next_listing(reconciler)) {
        reconciler->is_listing = true;
        reconciler->wants_listing = false;
        reconciler->listing_began = now;
        reconciler->changes_at_listing = reconciler->changes;
        *step = (struct registry_step){.action = REGISTRY_LIST};
        return true;
    }
    if (now >= reconciler->wake_at)
        wake_the_waiting(reconciler, now);
    if (!may_write(reconciler))
        return false;

    struct reconciled *entry = list_head(&reconciler->leaving, struct reconciled, in_queue);
    if (!entry)
        entry = list_head(&reconciler->ready, struct reconciled, in_queue);
    if (!entry)
        return false;
    link_remove(&entry->in_queue);
    reconciler->steps_under_way++;
    reconciled_begin(reconciler, entry, step);
    return true;
}

nanos reconciler_deadline(const struct reconciler *reconciler)
{
    return MIN(next_listing(reconciler), reconciler->wake_at);
}

static void begin_outage(struct reconciler *reconciler, const char *cause, nanos now)
{
    bool is_new = !reconciler->outage;
    text_set(&reconciler->outage, text_or(cause, "no answer"));
    reconciler->listing_ended = now;
    reconciler->changes++;
    if (!is_new)
        return;
    /* A registry that was away has had a reason to lose entries, and may have been put right. */
    list_each (entry, &reconciler->all, struct reconciled, in_all)
        breaker_reset(&entry->breaker);
    list_each (entry, &reconciler->all, struct reconciled, in_all)
        if (!entry->wanted)
            reconciler->observer->changed(reconciler->context, entry->cohort->allocation_id);
    if (!reconciler->outage_is_known) {
        reconciler->outage_is_known = true;
        reconciler->observer->outage(reconciler->context, reconciler->outage);
    }
}

static void announce_recovery(struct reconciler *reconciler)
{
    if (!reconciler->outage_is_known || reconciler->outage)
        return;
    reconciler->outage_is_known = reconciler->step_has_failed = false;
    reconciler->failures = 0;
    reconciler->observer->outage(reconciler->context, NULL);
}

static bool is_idle(const struct reconciler *reconciler)
{
    return !reconciler->steps_under_way && !list_first(&reconciler->leaving) &&
           !list_first(&reconciler->ready) && !list_first(&reconciler->waiting);
}

static void end_listing(struct reconciler *reconciler, const struct registry_outcome *outcome, nanos now)
{
    reconciler->is_listing = false;
    reconciler->listing_ended = now;
    if (outcome->verdict != REGISTRY_DONE) {
        begin_outage(reconciler, outcome->cause, now);
        reconciler->failures++;
        return;
    }
    text_set(&reconciler->outage, NULL);
    reconciler->has_listed = true;
    if (outcome->listing) {
        reconciler->changes_parsed = reconciler->changes_at_listing;
        reconciler_compare(reconciler, outcome->listing, now);
    }
    if (!reconciler->step_has_failed || is_idle(reconciler))
        announce_recovery(reconciler);
}

void reconciler_done(struct reconciler *reconciler, struct reconciled *subject,
                     const struct registry_outcome *outcome, nanos now)
{
    if (!subject) {
        end_listing(reconciler, outcome, now);
        return;
    }
    reconciler->steps_under_way--;
    reconciled_count(&reconciler->counts, subject, outcome->verdict);
    reconciled_end(reconciler, subject, outcome, now);
    if (outcome->verdict != REGISTRY_UNREACHABLE) {
        announce_recovery(reconciler);
        return;
    }
    reconciler->step_has_failed = true;
    begin_outage(reconciler, outcome->cause, now);
}
