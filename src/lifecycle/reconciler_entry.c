/* One entry's steps: which comes next, and what its outcome teaches. */
#include "base/backoff.h"
#include "lifecycle/reconciler_private.h"

#define FIRST_RETRY (250 * MILLISECOND)
#define LONGEST_RETRY_UNREACHABLE SECOND
#define LONGEST_RETRY_REFUSED (15 * SECOND)

const struct registration *reconciled_wanted(const struct reconciled *entry, enum part_name part)
{
    return entry->wanted && part == PART_SIDECAR ? entry->wanted->sidecar : entry->wanted;
}

struct registration **reconciled_echo(struct reconciled *entry, enum part_name part)
{
    return part == PART_SIDECAR ? &entry->echo.sidecar : &entry->echo.service;
}

bool reconciled_is_current(const struct reconciled *entry)
{
    return entry->wanted && text_equal(entry->echo.fingerprint, registration_fingerprint(entry->wanted));
}

void reconciled_expect(struct reconciled *entry)
{
    type_clear(&type_registry_echo, &entry->echo);
    entry->echo.fingerprint = text_dup(registration_fingerprint(entry->wanted));
    if (entry->wanted->enable_tag_override)
        strlist_add_all(&entry->echo.own_tags, &entry->wanted->tags);
}

void reconciled_add_report(struct reconciled *entry, const char *check_id)
{
    if (!strlist_has(&entry->reports, check_id))
        strlist_add(&entry->reports, check_id);
}

static void forget_text(struct strlist *list, const char *text)
{
    for (size_t i = 0; i < list->len; i++)
        if (text_equal(list->items[i], text)) {
            free(list->items[i]);
            vec_remove(list, i);
            return;
        }
}

/* ---- Choosing ---- */

static bool choose(struct registry_step *step, enum registry_action action, const char *id)
{
    *step = (struct registry_step){.action = action, .id = id};
    return true;
}

static const struct health_check *next_report(const struct reconciled *entry)
{
    for (const struct registration *part = entry->wanted; part; part = part->sidecar)
        vec_each (check, &part->checks)
            if (strlist_has(&entry->reports, check->id))
                return check;
    return NULL;
}

static bool plan_part(const struct reconciled *entry, enum part_name part, struct registry_step *step)
{
    const struct registration *wanted = reconciled_wanted(entry, part);
    if (!wanted)
        return false;
    if (entry->parts[part].needs_reading)
        return choose(step, REGISTRY_READ, wanted->id);
    vec_each (id, &entry->parts[part].checks)
        if (!registration_find_check(wanted, *id))
            return choose(step, REGISTRY_REMOVE_CHECK, *id);
    return false;
}

bool reconciled_plan(const struct reconciler *reconciler, const struct reconciled *entry,
                     struct registry_step *step, enum part_name *part)
{
    /* The sidecar goes first: Consul may otherwise orphan it. */
    for (int at = PART_COUNT - 1; at >= 0; at--) {
        *part = (enum part_name)at;
        if (entry->parts[at].may_exist && !reconciled_wanted(entry, *part))
            return choose(step, REGISTRY_REMOVE, NULL);
    }
    if (!entry->wanted || entry->awaits_listing)
        return false;

    const struct health_check *report = next_report(entry);
    bool needs_writing = !reconciled_is_current(entry) || entry->drift.field;
    if (needs_writing || (report && reconciler->traits->is_faithful)) {
        choose(step, needs_writing ? REGISTRY_REGISTER : REGISTRY_REPORT, entry->id);
        step->check = report;
        return true;
    }
    for (int at = 0; at < PART_COUNT; at++) {
        *part = (enum part_name)at;
        if (plan_part(entry, *part, step))
            return true;
    }
    if (!report)
        return false;
    choose(step, REGISTRY_REPORT, report->id);
    step->check = report;
    return true;
}

/* ---- Beginning ---- */

/* Keeps what others added. What they removed stays out too, until the job's own tags change. */
static void merge_tags(struct reconciled *entry)
{
    const struct strlist *before = &entry->echo.own_tags, *own = &entry->wanted->tags;
    if (entry->parts[PART_SERVICE].may_exist && entry->listed_tags.len && strlist_equal(before, own))
        return;
    struct strlist merged = {0};
    strlist_add_all(&merged, own);
    vec_each (tag, &entry->listed_tags)
        if (!strlist_has(before, *tag) && !strlist_has(own, *tag))
            strlist_add(&merged, *tag);
    strlist_clear(&entry->listed_tags);
    entry->listed_tags = merged;
}

static void begin_write(struct reconciler *reconciler, struct reconciled *entry, struct registry_step *step)
{
    entry->reason = entry->drift.field                     ? WRITE_REPAIR
                    : entry->parts[PART_SERVICE].may_exist ? WRITE_UPDATE
                                                           : WRITE_NEW;
    if (entry->wanted->enable_tag_override) {
        merge_tags(entry);
        step->registration.tags = entry->listed_tags;
    }

    /* From here on the registry may hold any of it, however the step ends. */
    reconciled_expect(entry);
    text_replace(&entry->target, TAKE(entry->echo.fingerprint));
    entry->is_confirmed = false;
    for (int at = 0; at < PART_COUNT; at++) {
        const struct registration *wanted = reconciled_wanted(entry, (enum part_name)at);
        struct part *part = &entry->parts[at];
        part->needs_reading = wanted && !reconciler->traits->is_faithful;
        if (!wanted)
            continue;
        part->may_exist = true;
        if (reconciler->traits->is_faithful)
            continue;
        vec_each (check, &wanted->checks) {
            if (!strlist_has(&part->checks, check->id))
                strlist_add(&part->checks, check->id);
            /* Consul ignores the status of a check that it already has. */
            if (!registry_runs_check(reconciler->traits, check) && !text_is_empty(check->output))
                reconciled_add_report(entry, check->id);
        }
    }
}

void reconciled_begin(struct reconciler *reconciler, struct reconciled *entry, struct registry_step *step)
{
    reconciled_plan(reconciler, entry, step, &entry->part);
    entry->is_busy = true;
    entry->action = step->action;
    step->subject = entry;
    if (entry->wanted)
        step->registration = *entry->wanted;

    if (step->action == REGISTRY_REMOVE) {
        text_replace(
            &entry->target,
            text_format("%s%s", entry->id, entry->part == PART_SIDECAR ? REGISTRATION_SIDECAR_SUFFIX : ""));
        step->id = entry->target;
        return;
    }
    text_set(&entry->target, step->action == REGISTRY_REPORT ? step->check->id : step->id);
    if (reconciler->traits->is_faithful)
        strlist_clear(&entry->reports); /* The whole entry goes, with every result. */
    else if (step->action == REGISTRY_REPORT)
        forget_text(&entry->reports, entry->target);
    if (step->action == REGISTRY_REGISTER)
        begin_write(reconciler, entry, step);
}

/* ---- Ending ---- */

static void end_write(struct reconciler *reconciler, struct reconciled *entry, nanos now)
{
    entry->was_refused = false;
    if (!entry->wanted)
        return;
    text_set(&entry->echo.fingerprint, entry->target);
    entry->is_confirmed = reconciler->traits->is_faithful;
    if (entry->drift.field)
        breaker_count(&entry->breaker, entry->drift.field, now);
    if (!entry->breaker.pause)
        text_set(&entry->trouble, NULL);
    reconciler->observer->wrote(entry->owner, entry->reason, &entry->drift);
    drift_clear(&entry->drift);
}

/* What does not match is left for the next listing to find, which paces the repairs. */
static void end_read(struct reconciler *reconciler, struct reconciled *entry,
                     const struct registration *found)
{
    entry->parts[entry->part].needs_reading = false;
    const struct registration *sent = reconciled_wanted(entry, entry->part);
    AUTO(drift_clear) struct drift drift = {0};
    if (!sent || !reconciled_is_current(entry) || !found ||
        registration_find_drift(sent, NULL, found, &drift))
        return;

    struct registration **echo = reconciled_echo(entry, entry->part);
    type_free(&type_registration, *echo);
    *echo = registration_echo(found);
    if (entry->echo.service && (entry->echo.sidecar || !entry->wanted->sidecar)) {
        entry->is_confirmed = true;
        reconciler->observer->echoed(entry->owner);
    }
}

static void succeed(struct reconciler *reconciler, struct reconciled *entry,
                    const struct registry_outcome *outcome, nanos now)
{
    struct part *part = &entry->parts[entry->part];
    entry->failures = 0;
    switch (entry->action) {
    case REGISTRY_REGISTER:
        end_write(reconciler, entry, now);
        break;
    case REGISTRY_READ:
        end_read(reconciler, entry, outcome->entry);
        break;
    case REGISTRY_REMOVE_CHECK:
        forget_text(&part->checks, entry->target);
        break;
    case REGISTRY_REMOVE:
        strlist_clear(&part->checks);
        *part = (struct part){0};
        if (entry->part == PART_SERVICE)
            strlist_clear(&entry->listed_tags);
        break;
    case REGISTRY_REPORT:
    case REGISTRY_LIST:
        break;
    }
}

static void fail(struct reconciler *reconciler, struct reconciled *entry,
                 const struct registry_outcome *outcome, nanos now)
{
    bool is_refusal = outcome->verdict == REGISTRY_REFUSED;
    if (entry->action == REGISTRY_REPORT && is_refusal && !reconciler->traits->is_faithful) {
        /* Most likely the check is gone. The next listing tells, and finds a wrong status too. */
        reconciler->changes++;
        return;
    }
    if (entry->action == REGISTRY_READ && is_refusal) {
        entry->parts[entry->part].needs_reading = false; /* A listing gives the echo as well. */
        return;
    }
    if (entry->action == REGISTRY_REPORT)
        reconciled_add_report(entry, entry->target);
    if (is_refusal) {
        /* Consul may apply half of a write that it refuses, so no listing proves this one done. */
        entry->was_refused |= entry->action == REGISTRY_REGISTER && entry->wanted;
        if (reconciled_complain(reconciler, entry, "was refused: %s", outcome->cause) &&
            entry->action == REGISTRY_REGISTER && reconciler->observer->refused)
            reconciler->observer->refused(entry->owner, outcome->cause);
    }
    nanos longest = is_refusal ? LONGEST_RETRY_REFUSED : LONGEST_RETRY_UNREACHABLE;
    entry->not_before = now + backoff(FIRST_RETRY, entry->failures, longest);
    entry->failures++;

    /* A failed write is no attempt at the removal that has become due meanwhile. */
    if (!entry->wanted && entry->action != REGISTRY_REMOVE) {
        entry->not_before = 0;
        entry->failures = 0;
    }
}

void reconciled_end(struct reconciler *reconciler, struct reconciled *entry,
                    const struct registry_outcome *outcome, nanos now)
{
    entry->is_busy = false;
    if (entry->action != REGISTRY_REPORT || reconciler->traits->is_faithful) {
        entry->touched = ++reconciler->changes;
        reconciler->observer->changed(reconciler->context, entry->cohort->allocation_id);
    }
    if (outcome->verdict == REGISTRY_DONE)
        succeed(reconciler, entry, outcome, now);
    else
        fail(reconciler, entry, outcome, now);
    reconciled_review(reconciler, entry);
}
