/* Holding a registry's list against what is wanted. */
#include "lifecycle/reconciler_private.h"

#include <string.h>

/* An entry that is ours by its mark, and that we do not know, is left over from an earlier life. */
static void adopt_strays(struct reconciler *reconciler, const struct registration_list *listing)
{
    vec_each (listed, listing) {
        if (!registration_is_owned_by(listed, reconciler->node_id))
            continue;
        size_t len = strlen(listed->id);
        if (text_ends_with(listed->id, REGISTRATION_SIDECAR_SUFFIX))
            len -= strlen(REGISTRATION_SIDECAR_SUFFIX);
        AUTO(free_text) char *id = mem_dup(listed->id, len);
        if (!dict_get(&reconciler->by_id, id))
            reconciled_add(reconciler, id, strmap_get(&listed->meta, REGISTRATION_ALLOCATION_KEY));
    }
}

static void note_part(const struct reconciler *reconciler, struct part *part,
                      const struct registration *listed)
{
    strlist_clear(&part->checks);
    part->may_exist = listed != NULL;
    part->needs_reading = false;
    if (listed && !reconciler->traits->is_faithful)
        vec_each (check, &listed->checks)
            if (registration_owns_check(listed->id, check->id))
                strlist_add(&part->checks, check->id);
}

static bool part_has_drifted(const struct registration *wanted, const struct registration *echo,
                             const struct registration *listed, struct drift *out)
{
    if (!listed) {
        drift_set(out, "ID", "the entry %s is missing", wanted->id);
        return true;
    }
    if (registration_find_drift(wanted, echo, listed, out))
        return true;
    vec_each (check, &wanted->checks)
        if (!registration_find_check(listed, check->id)) {
            drift_set(out, "Checks", "the check \"%s\" is missing", text_or_empty(check->name));
            return true;
        }
    return false;
}

static bool has_drifted(struct reconciled *entry, const struct registration *const listed[PART_COUNT],
                        struct drift *out)
{
    for (int at = 0; at < PART_COUNT; at++) {
        enum part_name part = (enum part_name)at;
        const struct registration *wanted = reconciled_wanted(entry, part);
        const struct registration *echo = reconciled_is_current(entry) ? *reconciled_echo(entry, part) : NULL;
        if (wanted && part_has_drifted(wanted, echo, listed[at], out)) {
            out->is_in_sidecar = part == PART_SIDECAR;
            return true;
        }
    }
    return false;
}

static void plan_repair(struct reconciler *reconciler, struct reconciled *entry, struct drift *drift,
                        nanos now)
{
    bool is_known = text_equal(entry->drift.field, drift->field);
    drift_clear(&entry->drift);
    entry->drift = *drift;
    *drift = (struct drift){0};
    if (is_known)
        return;

    reconciler->observer->changed(reconciler->context, entry->cohort->allocation_id);
    nanos allowed = breaker_admit(&entry->breaker, entry->drift.field, now);
    if (!entry->failures)
        entry->not_before = allowed > now ? allowed : 0;
    if (allowed > now && !entry->trouble &&
        reconciled_complain(reconciler, entry, "keeps being changed, so it is repaired less often: %s",
                            entry->drift.description) &&
        reconciler->observer->held_back)
        reconciler->observer->held_back(entry->owner, &entry->drift);
}

/* The registry has what is wanted, whether or not we saw the write succeed. */
static void accept_listed(struct reconciler *reconciler, struct reconciled *entry,
                          const struct registration *const listed[PART_COUNT])
{
    if (!reconciled_is_current(entry))
        reconciled_expect(entry);
    if (!entry->is_confirmed || entry->drift.field)
        reconciler->observer->changed(reconciler->context, entry->cohort->allocation_id);
    if (entry->drift.field && !entry->failures)
        entry->not_before = 0;
    entry->is_confirmed = true;
    drift_clear(&entry->drift);

    bool has_new_echo = false;
    for (int at = 0; at < PART_COUNT; at++) {
        const struct registration *wanted = reconciled_wanted(entry, (enum part_name)at);
        struct registration **echo = reconciled_echo(entry, (enum part_name)at);
        if (!wanted)
            continue;
        if (!*echo && !reconciler->traits->is_faithful) {
            *echo = registration_echo(listed[at]);
            has_new_echo = true;
        }
        vec_each (check, &wanted->checks)
            if (!registry_runs_check(reconciler->traits, check) &&
                registration_find_check(listed[at], check->id)->status != check->status)
                reconciled_add_report(entry, check->id);
    }
    if (has_new_echo)
        reconciler->observer->echoed(entry->owner);
}

static void compare_wanted(struct reconciler *reconciler, struct reconciled *entry,
                           const struct registration *const listed[PART_COUNT], nanos now)
{
    strlist_clear(&entry->listed_tags);
    if (listed[PART_SERVICE] && listed[PART_SERVICE]->enable_tag_override)
        strlist_add_all(&entry->listed_tags, &listed[PART_SERVICE]->tags);

    AUTO(drift_clear) struct drift drift = {0};
    if (!has_drifted(entry, listed, &drift)) {
        if (!entry->was_refused)
            accept_listed(reconciler, entry, listed);
    } else if (reconciled_is_current(entry)) {
        plan_repair(reconciler, entry, &drift, now);
    }
    reconciler->observer->listed(entry->owner, listed[PART_SERVICE], listed[PART_SIDECAR],
                                 reconciler->listing_began);
}

/* A listing says nothing certain about an entry that was written while it was being read. */
static bool is_overtaken(const struct reconciler *reconciler, const struct reconciled *entry)
{
    bool only_reports = entry->action == REGISTRY_REPORT && !reconciler->traits->is_faithful;
    return (entry->is_busy && !only_reports) || entry->touched > reconciler->changes_at_listing;
}

void reconciler_compare(struct reconciler *reconciler, const struct registration_list *listing, nanos now)
{
    adopt_strays(reconciler, listing);
    AUTO(dict_clear) struct dict by_id = {0};
    vec_each (listed, listing)
        dict_put(&by_id, text_or_empty(listed->id), listed);

    AUTO(buf_clear) struct buf sidecar_id = {0};
    list_each (entry, &reconciler->all, struct reconciled, in_all) {
        if (is_overtaken(reconciler, entry))
            continue;
        buf_truncate(&sidecar_id, 0);
        buf_add_text(&sidecar_id, entry->id);
        buf_add_text(&sidecar_id, REGISTRATION_SIDECAR_SUFFIX);
        const struct registration *listed[PART_COUNT] = {dict_get(&by_id, entry->id),
                                                         dict_get(&by_id, buf_text(&sidecar_id))};
        for (int at = 0; at < PART_COUNT; at++)
            note_part(reconciler, &entry->parts[at], listed[at]);
        entry->awaits_listing = false;
        if (entry->wanted)
            compare_wanted(reconciler, entry, listed, now);
        reconciled_review(reconciler, entry);
    }
}
