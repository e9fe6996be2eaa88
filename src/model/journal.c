#include "model/journal.h"

#include <string.h>

const struct type type_reason_kind =
    ENUM_TYPE("task-event", "check-began", "check-result", "check-unknown", "check-removed", "check-output",
              "check-restart", "registered", "updated", "withdrawn", "repaired", "filled-in", "refused",
              "invalid", "breaker", "outage", "recovered");
const struct type type_registry_place = ENUM_TYPE("builtin", "consul");

#define AT(member) offsetof(struct field_change, member)
static const struct field change_fields[] = {
    {"Field", NULL, &type_string, AT(field)},
    {"Old", NULL, &type_string, AT(before)},
    {"New", NULL, &type_string, AT(after)},
    {0},
};
#undef AT
const struct type type_field_change = STRUCT_TYPE(struct field_change, change_fields);

static const struct type type_entry_sketch;

#define AT(member) offsetof(struct entry_sketch, member)
static const struct field sketch_fields[] = {
    {"Address", NULL, &type_string, AT(address)},
    {"Port", NULL, &type_int, AT(port)},
    {"Tags", NULL, &type_strlist, AT(tags)},
    {"Sidecar", NULL, POINTER_TO(&type_entry_sketch), AT(sidecar), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
static const struct type type_entry_sketch = STRUCT_TYPE(struct entry_sketch, sketch_fields);

#define AT(member) offsetof(struct watch_terms, member)
static const struct field terms_fields[] = {
    {"Run", NULL, &type_int, AT(run)},
    {"Grace", NULL, &type_duration, AT(grace)},
    {"Interval", NULL, &type_duration, AT(interval)},
    {"Limit", NULL, &type_int, AT(limit)},
    {"FailingSince", NULL, &type_int, AT(failing_since)},
    {"HadPassed", NULL, &type_bool, AT(had_passed)},
    {0},
};
#undef AT
static const struct type type_watch_terms = STRUCT_TYPE(struct watch_terms, terms_fields);

#define AT(member) offsetof(struct reason, member)
static const struct field reason_fields[] = {
    {"Sequence", NULL, &type_uint, AT(sequence)},
    {"Time", NULL, &type_int, AT(time)},
    {"Kind", NULL, &type_reason_kind, AT(kind)},
    {"Status", NULL, &type_health_status, AT(status)},
    {"Skipped", NULL, &type_int, AT(skipped)},
    {"Startup", NULL, &type_duration, AT(startup)},
    {"Task", NULL, &type_string, AT(task)},
    {"Event", NULL, &type_string, AT(event)},
    {"Check", NULL, &type_string, AT(check)},
    {"CheckID", NULL, &type_string, AT(check_id)},
    {"Text", NULL, &type_string, AT(text)},
    {"Changes", NULL, LIST_OF(&type_field_change), AT(changes)},
    {"Entry", NULL, POINTER_TO(&type_entry_sketch), AT(entry)},
    {"Watch", NULL, POINTER_TO(&type_watch_terms), AT(watch)},
    {0},
};
#undef AT
const struct type type_reason = STRUCT_TYPE(struct reason, reason_fields);

#define AT(member) offsetof(struct journal, member)
static const struct field journal_fields[] = {
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"Service", NULL, &type_string, AT(service)},
    {"Task", NULL, &type_string, AT(task)},
    {"Registry", NULL, &type_registry_place, AT(registry)},
    {"NomadProvider", NULL, &type_bool, AT(is_nomad_provider)},
    {"Reasons", NULL, LIST_OF(&type_reason), AT(reasons)},
    {"LostSubjects", NULL, &type_bool, AT(has_lost_subjects)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_journal = STRUCT_TYPE(struct journal, journal_fields);

/* How many of a subject's first and latest reasons stay. Kinds with one quota make up one subject. */
static const struct quota {
    size_t first, latest;
} task_events = {8, 24}, results = {4, 16}, runs = {1, 8}, outputs = {0, 2}, restarts = {1, 8},
  writes = {1, 12}, repairs = {1, 8}, fillings = {0, 1}, troubles = {1, 4}, outages = {0, 6};

static const struct quota *quota_of(const struct reason *reason)
{
    switch (reason->kind) {
    case REASON_TASK_EVENT:
        return &task_events;
    case REASON_CHECK_BEGAN:
    case REASON_CHECK_REMOVED:
        return &runs;
    case REASON_CHECK_RESULT:
    case REASON_CHECK_UNKNOWN:
        return &results;
    case REASON_CHECK_OUTPUT:
        return &outputs;
    case REASON_CHECK_RESTART:
        return &restarts;
    case REASON_REGISTERED:
    case REASON_UPDATED:
    case REASON_WITHDRAWN:
        return &writes;
    case REASON_REPAIRED:
        return &repairs;
    case REASON_FILLED_IN:
        return &fillings;
    case REASON_REFUSED:
    case REASON_INVALID:
    case REASON_BREAKER:
        return &troubles;
    case REASON_OUTAGE:
    case REASON_RECOVERED:
        return &outages;
    }
    abort();
}

char *reason_cut(const char *text, size_t max)
{
    if (!text || strlen(text) <= max)
        return text_dup(text);
    while (max > 0 && ((unsigned char)text[max] & 0xc0) == 0x80)
        max--;
    return text_format("%.*s...", (int)max, text);
}

bool reason_is_about_check(const struct reason *reason)
{
    return reason->kind >= REASON_CHECK_BEGAN && reason->kind <= REASON_CHECK_RESTART;
}

bool reasons_share_subject(const struct reason *a, const struct reason *b)
{
    return quota_of(a) == quota_of(b) && text_equal(a->check_id, b->check_id) &&
           (a->kind != REASON_TASK_EVENT || text_equal(a->task, b->task));
}

static size_t count_subject(const struct journal *journal, const struct reason *member)
{
    size_t count = 0;
    vec_each (reason, &journal->reasons)
        count += reasons_share_subject(reason, member);
    return count;
}

/* Drops the subject's reason number `nth`, from 0, and has the one after it say so. */
static void drop(struct journal *journal, const struct reason *member, size_t nth)
{
    struct reason *victim = NULL, *heir = NULL;
    size_t seen = 0;
    vec_each (reason, &journal->reasons) {
        if (heir || !reasons_share_subject(reason, member))
            continue;
        if (victim)
            heir = reason;
        else if (seen++ == nth)
            victim = reason;
    }
    if (!victim)
        return;
    if (heir)
        heir->skipped += victim->skipped + 1;
    else
        journal->has_lost_subjects = true;
    reason_clear(victim);
    vec_remove(&journal->reasons, (size_t)(victim - journal->reasons.items));
}

static void add_length(char **text, void *total)
{
    *(size_t *)total += *text ? strlen(*text) + sizeof(void *) : 0;
}

size_t journal_size(const struct journal *journal)
{
    size_t size = sizeof *journal + journal->reasons.len * sizeof(struct reason);
    type_visit_strings(&type_journal, (void *)journal, 0, add_length, &size);
    return size;
}

void journal_squeeze(struct journal *journal, size_t bytes)
{
    while (journal->reasons.len > 0 && journal_size(journal) > bytes) {
        const struct reason *fullest = journal->reasons.items;
        size_t most = 0;
        vec_each (reason, &journal->reasons) {
            size_t count = count_subject(journal, reason);
            if (count > most) {
                most = count;
                fullest = reason;
            }
        }
        drop(journal, fullest, MIN(quota_of(fullest)->first, most > 1 ? (most - 1) / 2 : 0));
    }
}

void journal_add(struct journal *journal, struct reason *reason)
{
    struct reason *added = vec_add(&journal->reasons);
    *added = *reason;
    *reason = (struct reason){0};
    const struct quota *quota = quota_of(added);
    if (count_subject(journal, added) > quota->first + quota->latest)
        drop(journal, added, quota->first);
    journal_squeeze(journal, JOURNAL_MAX_BYTES);
}

uint64_t journal_last_sequence(const struct journal *journal)
{
    return journal && journal->reasons.len ? journal->reasons.items[journal->reasons.len - 1].sequence : 0;
}
