#include "state/journals.h"

#include "model/allocation.h"

static struct key journal_key(const void *record)
{
    const struct journal *journal = record;
    return KEY(text_or_empty(journal->allocation_id), text_or_empty(journal->service_id));
}

static struct key journal_service(const void *record)
{
    const struct journal *journal = record;
    return text_is_empty(journal->service) ? NO_KEY
                                           : KEY(text_or_empty(journal->namespace), journal->service);
}

static struct key journal_job(const void *record)
{
    const struct journal *journal = record;
    return KEY(text_or_empty(journal->namespace), text_or_empty(journal->job_id));
}

const struct table journals_table = {
    "journals", &type_journal, 1, {journal_key, journal_service, journal_job}, .is_packed = true};

/* Each renaming of a service leaves a journal behind. The one that has been quiet longest makes way. */
static void make_room(struct batch *batch, const char *allocation_id)
{
    const struct journal *stalest = NULL;
    size_t count = 0;
    cursor_each (journal, struct journal,
                 state_find(batch->base, &journals_table, BY_KEY, KEY(allocation_id))) {
        count++;
        bool is_over =
            journal->reasons.len && journal->reasons.items[journal->reasons.len - 1].kind == REASON_WITHDRAWN;
        if (is_over && batch_get(batch, &journals_table, journal_key(journal)) == journal &&
            (!stalest || journal_last_sequence(journal) < journal_last_sequence(stalest)))
            stalest = journal;
    }
    if (stalest && count >= JOURNALS_PER_ALLOCATION_MAX)
        batch_delete(batch, &journals_table, stalest);
}

static void extend(struct batch *batch, const struct allocation *allocation, const struct journal *news)
{
    const struct journal *known =
        batch_get(batch, &journals_table, KEY(allocation->id, text_or_empty(news->service_id)));
    if (journal_last_sequence(news) <= journal_last_sequence(known))
        return;
    if (!known)
        make_room(batch, allocation->id);

    struct journal *journal = known ? record_edit(known) : record_new(&type_journal);
    text_set(&journal->allocation_id, allocation->id);
    text_set(&journal->namespace, allocation->namespace);
    text_set(&journal->job_id, allocation->job_id);
    text_set(&journal->service_id, news->service_id);
    text_set(&journal->service, news->service);
    text_set(&journal->task, news->task);
    journal->registry = news->registry;
    journal->is_nomad_provider = news->is_nomad_provider;
    journal->has_lost_subjects |= news->has_lost_subjects;
    vec_each (reason, &news->reasons) {
        if (reason->sequence <= journal_last_sequence(journal))
            continue;
        struct reason copy = {0};
        type_copy(&type_reason, &copy, reason);
        journal_add(journal, &copy);
    }
    batch_put(batch, &journals_table, journal);
}

void journals_extend(struct batch *batch, const struct allocation *allocation, const struct journals *news)
{
    vec_each (journal, news)
        extend(batch, allocation, journal);
}
