/* What has been written to the registry for a service, and why. */
#include "explain/teller.h"

#include "base/json.h"
#include "model/registration_mark.h"

/* The latest reason of one kind among a service's instances. */
struct latest {
    const struct service_instance *instance;
    const struct reason *reason;
    int64_t total;
};

struct service_past {
    const struct service_instance *instances;
    size_t count;
    const char *name, *registry;
};

static struct latest latest_of(const struct service_past *past, enum reason_kind kind)
{
    struct latest latest = {0};
    for (const struct service_instance *instance = past->instances; instance < past->instances + past->count;
         instance++) {
        const struct reason *reason = latest_reason(instance->journal, kind);
        latest.total += count_reasons(instance->journal, kind);
        if (reason && (!latest.reason || reason->time > latest.reason->time))
            latest = (struct latest){instance, reason, latest.total};
    }
    return latest;
}

static struct phrase which_of(const struct teller *teller, const struct service_past *past,
                              const struct service_instance *instance)
{
    return past->count > 1 ? of_allocation(teller, instance->allocation) : phrase_of("%s", "");
}

static void tell_writes_in_all(struct teller *teller, const struct service_past *past)
{
    struct latest first = latest_of(past, REASON_REGISTERED);
    int64_t later = latest_of(past, REASON_UPDATED).total + latest_of(past, REASON_REPAIRED).total +
                    latest_of(past, REASON_WITHDRAWN).total;
    bool is_in_doubt = false;
    for (size_t at = 0; at < past->count; at++)
        is_in_doubt |= past->instances[at].is_in_doubt;
    if (later || is_in_doubt || first.total != (int64_t)past->count)
        return;
    if (past->count == 1)
        add_finding(
            teller, IN_GENERAL, CONCERN_OK, "written-once",
            "The entry of \"%s\" was written once, at %s, and has not been rewritten or removed since.",
            past->name, clock_of(teller, first.reason->time).text);
    else
        add_finding(teller, IN_GENERAL, CONCERN_OK, "written-once",
                    "Each of the %zu entries of \"%s\" was written once, the last at %s, and none has been "
                    "rewritten or removed since.",
                    past->count, past->name, clock_of(teller, first.reason->time).text);
}

static void tell_additions(struct teller *teller, const struct service_past *past)
{
    struct latest added = latest_of(past, REASON_FILLED_IN);
    if (!added.reason)
        return;
    AUTO(strlist_clear) struct strlist fields = {0};
    vec_each (change, &added.reason->changes)
        strlist_add(&fields, change->field);
    add_finding(
        teller, (struct about){added.instance->allocation}, CONCERN_OK, "filled-in",
        "%s filled in %s of \"%s\" by itself. That is its own copy of what was written, and no cause to "
        "write again.",
        past->registry, list_in_words(&fields).text, past->name);
}

static void tell_sidecar(struct teller *teller, const struct service_past *past)
{
    const struct reason *write = past->instances->write;
    const struct entry_sketch *entry = write ? write->entry : NULL;
    if (!entry || !entry->sidecar)
        return;
    AUTO(free_text) char *tags = json_encode_text(&type_strlist, &entry->sidecar->tags, 0);
    bool shares_tags = entry->tags.len && strlist_equal(&entry->tags, &entry->sidecar->tags);
    add_finding(
        teller, (struct about){past->instances->allocation}, CONCERN_OK, "sidecar",
        "Sidecar \"%s" REGISTRATION_SIDECAR_SUFFIX "\" goes in the same write as its service%s.", past->name,
        shares_tags
            ? phrase_of(", with the service's tags %s, which a sidecar with none of its own inherits", tags)
                  .text
        : entry->sidecar->tags.len ? phrase_of(", with its own tags %s", tags).text
                                   : "");
}

static bool looks_like(const char *a, const char *b)
{
    return text_starts_with(a, b) || text_starts_with(b, a);
}

/* Users who have seen one task remove the service of another with a similar name will suspect that. */
static void tell_owner(struct teller *teller, const struct service_past *past)
{
    const struct service_instance *instance = past->instances;
    const struct task_group *group = allocation_group(instance->allocation);
    if (!group || text_is_empty(instance->task))
        return;
    vec_each (other, &group->tasks) {
        bool declares_it = false;
        vec_each (service, &other->services)
            declares_it |= text_equal(service->name, past->name);
        if (declares_it || text_equal(other->name, instance->task) ||
            !(looks_like(other->name, instance->task) || text_equal(other->name, past->name)))
            continue;
        add_finding(
            teller, (struct about){instance->allocation}, CONCERN_OK, "owner",
            "Service \"%s\" belongs to task \"%s\". Task \"%s\" only has a similar name: its starts and "
            "stops do not "
            "touch the entry.",
            past->name, instance->task, other->name);
        return;
    }
}

/* It had passing checks before that write, and nothing has failed or been withdrawn since. */
static bool passed_throughout(const struct service_instance *instance, const struct reason *write)
{
    const struct journal *journal = instance->journal;
    for (const struct reason *later = write; later < journal->reasons.items + journal->reasons.len; later++)
        if (later->kind == REASON_WITHDRAWN || later->kind == REASON_REGISTERED ||
            (reason_is_about_check(later) && later->status != HEALTH_PASSING))
            return false;
    vec_each (check, &instance->checks)
        if (check->withholds_traffic || check->standing == STANDING_WARNING ||
            (!check->first_pass && check->since > write->time))
            return false;
    /* An edited check is probed at once, so its first result may come before the write that it follows. */
    bool edits_checks = false;
    vec_each (change, &write->changes)
        edits_checks |= text_starts_with(change->field, "Check ");
    const struct reason *result = NULL;
    for (const struct reason *earlier = journal->reasons.items; earlier < write; earlier++)
        result =
            earlier->kind == (edits_checks ? REASON_CHECK_BEGAN : REASON_CHECK_RESULT) ? earlier : result;
    return !instance->checks.len || (result && result->status == HEALTH_PASSING);
}

static void tell_update(struct teller *teller, const struct service_past *past)
{
    struct latest update = latest_of(past, REASON_UPDATED);
    if (!update.reason)
        return;
    const struct field_changes *changes = &update.reason->changes;
    size_t alike = 0, steady = 0;
    for (const struct service_instance *instance = past->instances; instance < past->instances + past->count;
         instance++) {
        const struct reason *its = latest_reason(instance->journal, REASON_UPDATED);
        bool is_alike = its && type_equal(LIST_OF(&type_field_change), &its->changes, changes);
        alike += is_alike;
        steady += is_alike && passed_throughout(instance, its);
    }
    struct phrase when = clock_of(teller, update.reason->time);
    struct phrase which =
        alike == 1 ? phrase_of("At %s the entry of \"%s\"%s was updated in place, in one write", when.text,
                               past->name, which_of(teller, past, update.instance).text)
                   : phrase_of("By %s, %zu entries of \"%s\" were updated in place, in one write each",
                               when.text, alike, past->name);
    add_finding(teller, (struct about){update.instance->allocation}, CONCERN_OK, "updated", "%s%s%s.%s",
                which.text, changes->len ? ": " : "", changes_in_words(changes).text,
                steady < alike ? ""
                : alike == 1   ? " It stayed registered and in service throughout."
                               : " All stayed registered and in service throughout.");
}

static struct phrase drift_in_words(const struct reason *reason)
{
    const struct field_change *change = reason->changes.items;
    return reason->changes.len
               ? phrase_of("%s was %s instead of %s", text_or_empty(change->field),
                           text_or(change->before, "absent"), text_or(change->after, "absent"))
               : clause_of(reason->text);
}

static void tell_repairs(struct teller *teller, const struct service_past *past)
{
    struct latest repair = latest_of(past, REASON_REPAIRED), breaker = latest_of(past, REASON_BREAKER);
    if (!repair.reason)
        return;
    bool is_fought_over =
        breaker.reason && is_being_fought_over(breaker.instance->journal, teller->inquiry->now);
    if (is_fought_over)
        add_finding(
            teller, (struct about){breaker.instance->allocation}, CONCERN_PROBLEM, "breaker",
            "Something keeps changing the entry of \"%s\"%s in %s: %s. It has been repaired %s, and since "
            "%s repairs "
            "are spaced out so as not to flood the registry.",
            past->name, which_of(teller, past, breaker.instance).text, past->registry,
            drift_in_words(breaker.reason).text,
            times_of(count_reasons(breaker.instance->journal, REASON_REPAIRED)).text,
            clock_of(teller, breaker.reason->time).text);
    else
        add_finding(
            teller, (struct about){repair.instance->allocation}, CONCERN_NOTE, "repaired",
            "At %s the entry of \"%s\"%s was repaired, because something else had changed it in %s: %s.%s",
            clock_of(teller, repair.reason->time).text, past->name,
            which_of(teller, past, repair.instance).text, past->registry, drift_in_words(repair.reason).text,
            repair.total > 1 ? phrase_of(" There have been %" PRId64 " repairs in all.", repair.total).text
                             : "");
    const struct field_changes *changes = &(is_fought_over ? breaker : repair).reason->changes;
    if (changes->len && text_equal(changes->items[0].field, "Tags"))
        advise(teller, "service.enable_tag_override", "false", "true",
               "If something else is meant to set the tags of \"%s\", set enable_tag_override = true.",
               past->name);
}

void tell_entries(struct teller *teller, const struct service_instance *instances, size_t count)
{
    struct service_past past = {instances, count, instances->service, registry_in_words(instances->registry)};
    tell_repairs(teller, &past);
    tell_update(teller, &past);
    tell_writes_in_all(teller, &past);
    tell_sidecar(teller, &past);
    tell_additions(teller, &past);
    tell_owner(teller, &past);
}
