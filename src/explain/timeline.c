/* An allocation's lines in a timeline, and its entries' writes. */
#include "explain/teller.h"

#include <string.h>

/* ---- The scheduler ---- */

static const char *occasion_of(const struct teller *teller, const struct allocation *allocation)
{
    const struct allocation *previous =
        state_allocation(teller->state, text_or_empty(allocation->previous_allocation));
    if (allocation->reschedule_tracker && (!previous || previous->client_status == CLIENT_FAILED))
        return ", which failed";
    return previous && previous->client_status == CLIENT_LOST ? ", which was lost" : "";
}

static void own(struct moment *moment, const struct allocation *allocation)
{
    moment->allocation_id = text_dup(allocation->id);
}

void tell_scheduling(struct teller *teller, const struct allocation *allocation)
{
    struct phrase replaces = text_is_empty(allocation->previous_allocation)
                                 ? phrase_of("%s", "")
                                 : phrase_of(" in place of %.8s%s", allocation->previous_allocation,
                                             occasion_of(teller, allocation));
    own(add_moment(teller, allocation->create_time, FROM_SCHEDULER, "placed", CONCERN_OK,
                   "Placed %s on node \"%s\"%s%s", allocation->name, text_or_empty(allocation->node_name),
                   allocation_is_canary(allocation) ? " as a canary" : "", replaces.text),
        allocation);
    if (allocation->updated_at)
        own(add_moment(teller, allocation->updated_at, FROM_SCHEDULER, "updated", CONCERN_OK,
                       "Updated in place to version %" PRIu64, allocation->job->version),
            allocation);
    if (allocation->stopped_at)
        own(add_moment(teller, allocation->stopped_at, FROM_SCHEDULER, "stopped",
                       allocation->client_status == CLIENT_LOST ? CONCERN_PROBLEM : CONCERN_OK,
                       "Told to stop, because %s", stop_in_words(teller, allocation)),
            allocation);
}

static void tell_verdict(struct teller *teller, const struct allocation *allocation)
{
    enum health_verdict verdict = allocation_verdict(allocation);
    const struct allocation_deployment *status = allocation->deployment_status;
    if (verdict == VERDICT_HEALTHY)
        own(add_moment(teller, status->timestamp, FROM_DEPLOYMENT, "healthy", CONCERN_OK,
                       "Counted as healthy"),
            allocation);
    else if (verdict == VERDICT_UNHEALTHY)
        own(add_moment(teller, status->timestamp, FROM_DEPLOYMENT, "unhealthy", CONCERN_PROBLEM,
                       "Counted as unhealthy: %s", clause_of(status->reason).text),
            allocation);
}

/* ---- Tasks ---- */

static enum concern severity_of(const struct past_event *event, bool was_asked_to_stop)
{
    if (event_is_failure_to_start(event->type) || text_equal(event->type, "Not Restarting") ||
        text_equal(event->type, "Alloc Unhealthy") ||
        (text_equal(event->type, "Terminated") && !was_asked_to_stop &&
         !text_equal(event->message, "Exit Code: 0")))
        return CONCERN_PROBLEM;
    return text_starts_with(event->type, "Restart") ? CONCERN_NOTE : CONCERN_OK;
}

static bool concerns_services(const struct past_event *event)
{
    return text_equal(event->type, "Started") || text_equal(event->type, "Terminated") ||
           text_starts_with(event->type, "Restart") || event_is_failure_to_start(event->type);
}

static void tell_task(struct teller *teller, const struct allocation *allocation, const char *task,
                      bool briefly)
{
    AUTO(free_vec) struct task_history history = task_history_of(teller->state, allocation, task);
    bool was_asked_to_stop = false;
    int64_t skipped = 0;
    vec_each (event, &history) {
        skipped += event->skipped;
        was_asked_to_stop = (was_asked_to_stop && !text_equal(event->type, "Started")) ||
                            text_equal(event->type, "Killing") || text_equal(event->type, "Restart Signaled");
        bool is_told_elsewhere =
            text_equal(event->type, "Registry") || (text_equal(event->type, "Alloc Unhealthy") &&
                                                    allocation_verdict(allocation) == VERDICT_UNHEALTHY);
        if (is_told_elsewhere || (briefly && !concerns_services(event)))
            continue;
        bool names_itself = strcasestr(event->message, event->type) != NULL;
        struct moment *moment = add_moment(
            teller, event->time, FROM_TASK, event->type, severity_of(event, was_asked_to_stop), "%s%s%s%s",
            names_itself ? "" : event->type, names_itself || !*event->message ? "" : ": ",
            clause_of(event->message).text,
            event->skipped
                ? phrase_of(" (%s trimmed before this)", count_of(event->skipped, "event").text).text
                : "");
        own(moment, allocation);
        moment->task = text_dup(task);
    }
    if (skipped)
        admit_gap(
            teller,
            "The record of task \"%s\"%s has been trimmed: %s between its first and its latest are gone.",
            task, of_allocation(teller, allocation).text, count_of(skipped, "event").text);
}

/* ---- Entries and checks ---- */

static struct phrase entry_in_words(const struct entry_sketch *entry)
{
    const char *host = text_or_empty(entry->address);
    bool is_ipv6 = strchr(host, ':') != NULL;
    struct phrase place = !entry->port ? phrase_of("%s%s", *host ? " at " : "", host)
                          : !*host     ? phrase_of(" on port %" PRId64, entry->port)
                                       : phrase_of(" at %s%s%s:%" PRId64, is_ipv6 ? "[" : "", host,
                                               is_ipv6 ? "]" : "", entry->port);
    return phrase_of("%s%s%s%s", place.text, entry->tags.len ? ", tagged " : "",
                     list_in_words(&entry->tags).text, entry->sidecar ? ", with its sidecar" : "");
}

static struct phrase result_in_words(const struct reason *reason)
{
    if (reason->status != HEALTH_PASSING)
        return phrase_of("%s%s%s", reason->status == HEALTH_WARNING ? "Warning" : "Critical",
                         text_is_empty(reason->text) ? "" : ": ", clause_of(reason->text).text);
    return reason->startup ? phrase_of("Passing, %s after the task started", length_of(reason->startup).text)
                           : phrase_of("Passing");
}

/* Empty for one that is not worth a line. */
static struct phrase reason_in_words(const struct journal *journal, const struct reason *reason)
{
    const char *registry = registry_in_words(journal->registry);
    struct phrase text = clause_of(reason->text);
    switch (reason->kind) {
    case REASON_TASK_EVENT:
    case REASON_CHECK_BEGAN:
        break;
    case REASON_CHECK_RESULT:
        return result_in_words(reason);
    case REASON_CHECK_UNKNOWN:
        return phrase_of("No result from %s", registry);
    case REASON_CHECK_REMOVED:
        /* Someone else's check is followed only while it is critical, and has no name here. */
        return phrase_of("%s", reason->check ? "Removed" : "No longer critical");
    case REASON_CHECK_OUTPUT:
        return phrase_of("Still failing, now with: %s", text.text);
    case REASON_CHECK_RESTART:
        return phrase_of("Failed %s after its grace (%s), so check_restart asks for a restart",
                         times_of(reason->watch ? reason->watch->limit : 1).text, gist_of(reason->text).text);
    case REASON_REGISTERED:
        return phrase_of("Registered in %s%s", registry,
                         reason->entry ? entry_in_words(reason->entry).text : "");
    case REASON_UPDATED:
        return phrase_of("Updated in place%s%s", reason->changes.len ? ": " : "",
                         changes_in_words(&reason->changes).text);
    case REASON_WITHDRAWN:
        return phrase_of("Withdrawn, because %s", text.text);
    case REASON_REPAIRED:
        return phrase_of("Repaired: %s", text.text);
    case REASON_FILLED_IN:
        return phrase_of("Read back, and accepted as %s made it: %s", registry,
                         changes_in_words(&reason->changes).text);
    case REASON_REFUSED:
        return phrase_of("Refused by %s: %s", registry, text.text);
    case REASON_INVALID:
        return text;
    case REASON_BREAKER:
        return phrase_of("Repairs are held back: %s", text.text);
    case REASON_OUTAGE:
        return phrase_of("Consul cannot be used: %s", text.text);
    case REASON_RECOVERED:
        return phrase_of("Consul answers again");
    }
    return phrase_of("%s", "");
}

static enum concern weight_of(const struct reason *reason)
{
    switch (reason->kind) {
    case REASON_CHECK_RESULT:
    case REASON_CHECK_OUTPUT:
        return reason->status == HEALTH_PASSING ? CONCERN_OK : CONCERN_NOTE;
    case REASON_CHECK_UNKNOWN:
    case REASON_REPAIRED:
        return CONCERN_NOTE;
    case REASON_CHECK_RESTART:
    case REASON_REFUSED:
    case REASON_INVALID:
    case REASON_BREAKER:
    case REASON_OUTAGE:
        return CONCERN_PROBLEM;
    default:
        return CONCERN_OK;
    }
}

static void label(struct moment *moment, const struct journal *journal, const struct reason *reason)
{
    moment->allocation_id = text_dup(journal->allocation_id);
    moment->task = text_dup(journal->task);
    moment->service = text_dup(journal->service);
    moment->check = text_dup(text_or(reason->check, reason->check_id));
    type_copy(LIST_OF(&type_field_change), &moment->changes, &reason->changes);
}

static void tell_reason(struct teller *teller, const struct journal *journal, const struct reason *reason)
{
    struct phrase text = reason_in_words(journal, reason);
    if (!*text.text)
        return;
    const char *kind = enum_name(&type_reason_kind, (int)reason->kind);
    if (reason->kind == REASON_CHECK_RESULT)
        kind = enum_name(&type_health_status, (int)reason->status);
    bool is_check = reason_is_about_check(reason);
    label(add_moment(teller, reason->time, is_check ? FROM_CHECK : FROM_REGISTRY,
                     text_or(text_after(kind, "check-"), kind), weight_of(reason), "%s%s", text.text,
                     reason->skipped
                         ? phrase_of(" (%" PRId64 " more trimmed before this)", reason->skipped).text
                         : ""),
          journal, reason);
}

static void tell_grace_marks(struct teller *teller, const struct journal *journal)
{
    const struct allocation *allocation = state_allocation(teller->state, journal->allocation_id);
    nanos horizon = end_of(allocation) ? end_of(allocation) : teller->inquiry->now;
    vec_each (reason, &journal->reasons) {
        if (!starts_grace(journal, reason))
            continue;
        const struct watch_terms *watch = reason->watch;
        label(add_moment(teller, MAX(watch->run, reason->time), FROM_CHECK, "grace-began", CONCERN_OK,
                         "Grace of %s begins", duration_text(watch->grace).text),
              journal, reason);
        nanos end = end_of_grace(journal, reason);
        if (end <= horizon && end == nanos_add(watch->run, watch->grace))
            label(add_moment(teller, end, FROM_CHECK, "grace-ended", CONCERN_OK, "Grace ends"), journal,
                  reason);
    }
}

static void tell_journal(struct teller *teller, const struct allocation *allocation,
                         const struct journal *journal)
{
    int64_t skipped = 0;
    vec_each (reason, &journal->reasons) {
        tell_reason(teller, journal, reason);
        if (reason->kind != REASON_FILLED_IN && reason->kind != REASON_CHECK_BEGAN)
            skipped += reason->skipped;
    }
    tell_grace_marks(teller, journal);
    if (skipped)
        admit_gap(teller,
                  "The record of service \"%s\"%s has been trimmed: of its %s, the first and the latest are "
                  "kept, and %" PRId64 " are gone.",
                  journal->service, of_allocation(teller, allocation).text, "writes and check changes",
                  skipped);
    if (journal->has_lost_subjects)
        admit_gap(teller,
                  "The record of service \"%s\"%s overflowed, so some of its checks or writes may be missing "
                  "altogether.",
                  journal->service, of_allocation(teller, allocation).text);
}

void tell_timeline(struct teller *teller, const struct allocation *allocation, const char *service)
{
    tell_scheduling(teller, allocation);
    vec_each (task, &allocation->task_states)
        tell_task(teller, allocation, task->key, service != NULL);
    cursor_each (journal, struct journal, journals_of(teller->state, allocation))
        if (!text_is_empty(journal->service) && (!service || text_equal(journal->service, service)))
            tell_journal(teller, allocation, journal);
    if (!service)
        tell_verdict(teller, allocation);
    if (has_lost_reasons(teller->state, allocation))
        admit_gap(teller,
                  "The record of allocation %.8s overflowed on its node, so some of its services, checks or "
                  "writes are missing.",
                  allocation->id);
}

void tell_writes(struct teller *teller, const struct journal *journal)
{
    static const char *const reasons[] = {[REASON_REGISTERED] = "new",
                                          [REASON_UPDATED] = "changed",
                                          [REASON_WITHDRAWN] = "withdrawn",
                                          [REASON_REPAIRED] = "repair"};
    bool is_there = false;
    vec_each (reason, &journal->reasons) {
        if (reason->kind >= ARRAY_LEN(reasons) || !reasons[reason->kind])
            continue;
        bool removes = reason->kind == REASON_WITHDRAWN, was_there = is_there || reason->skipped;
        is_there = !removes;
        if (removes && !was_there)
            continue;
        struct registry_write *write = vec_add(&teller->account->writes);
        *write = (struct registry_write){reason->time,
                                         text_dup(removes ? "deregister" : "register"),
                                         text_dup(reasons[reason->kind]),
                                         text_dup(journal->allocation_id),
                                         text_dup(journal->service_id),
                                         text_dup(reason_in_words(journal, reason).text),
                                         .skipped = reason->skipped};
        type_copy(LIST_OF(&type_field_change), &write->changes, &reason->changes);
    }
}
