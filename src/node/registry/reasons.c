#include "node/registry/reasons.h"

#include "base/hash.h"
#include "model/job.h"
#include "model/registration_changes.h"
#include "node/registry/services_private.h"

/* Some outputs differ at every probe. */
#define OUTPUT_GAP (30 * SECOND)
/* A check that begins later than this after its task was added by an edit, and times no start-up. */
#define SAME_MOMENT (2 * SECOND)

enum {
    PASSING_OUTPUT_MAX = 100
};

static void hand_over(struct allocation_services *handle, const struct journal *about, struct reason *reason)
{
    if (handle->hooks->reason)
        handle->hooks->reason(handle->owner, about, reason);
    reason_clear(reason);
}

static bool is_in_consul(const struct service_entry *entry)
{
    return entry->registry == entry->handle->services->consul;
}

static void record(const struct service_entry *entry, struct reason reason)
{
    const struct wanted_entry *wanted = &entry->wanted;
    struct journal about = {
        .service_id = wanted->registration.id,
        .service = wanted->registration.name,
        .task = wanted->task,
        .registry = is_in_consul(entry) ? PLACE_CONSUL : PLACE_BUILTIN_CATALOG,
        .is_nomad_provider = wanted->provider == PROVIDER_NOMAD,
    };
    hand_over(entry->handle, &about, &reason);
}

static void touch_note(const struct service_entry *entry)
{
    notes_touch(entry->handle->services, entry->wanted.registration.id);
}

/* ---- Entries ---- */

void entry_memo_clear(struct entry_memo *memo)
{
    type_free(&type_registration, memo->written);
    free(memo->foreign_check);
    *memo = (struct entry_memo){0};
}

void reasons_entered(struct service_entry *entry, const struct registry_note *note)
{
    entry_memo_clear(&entry->memo);
    entry->memo.is_unwritten = entry->handle->services->is_restored && !note;
    if (note) {
        entry->memo.foreign_check = text_dup(note->foreign_check);
        entry->memo.is_in_outage = entry->memo.has_inherited_outage = note->is_in_outage;
    }
    if (reconciler_outage(entry->registry->reconciler))
        reasons_outage(entry, reconciler_outage(entry->registry->reconciler));
}

void reasons_edited(struct service_entry *entry, const struct registration *before)
{
    if (!entry->memo.written &&
        !text_equal(registration_fingerprint(before), registration_fingerprint(&entry->wanted.registration)))
        entry->memo.written = type_dup(&type_registration, before);
}

static struct reason about_drift(enum reason_kind kind, const struct drift *drift)
{
    struct reason reason = {.kind = kind};
    AUTO(free_text) char *field = text_format("%s%s", drift->is_in_sidecar ? "Sidecar." : "", drift->field);
    AUTO(free_text)
    char *text = text_format("%s%s", drift->is_in_sidecar ? "in its sidecar, " : "", drift->description);
    reason.text = reason_text_of(text);
    if (drift->found || drift->expected)
        field_changes_add(&reason.changes, field, drift->found, drift->expected);
    return reason;
}

void reasons_wrote(struct service_entry *entry, enum write_reason why, const struct drift *drift)
{
    if (why == WRITE_REPAIR && drift->field) {
        record(entry, about_drift(REASON_REPAIRED, drift));
        return;
    }
    struct entry_memo *memo = &entry->memo;
    const struct registration *wanted = &entry->wanted.registration;
    /* An edit may have come while the write was under way. Then it is the next write that carries it. */
    bool is_overtaken =
        memo->written && !text_equal(reconciler_echo(entry->registry->reconciler, wanted->id)->fingerprint,
                                     registration_fingerprint(wanted));
    struct reason reason = {.kind =
                                why == WRITE_NEW || memo->is_unwritten ? REASON_REGISTERED : REASON_UPDATED,
                            .entry = registration_sketch(is_overtaken ? memo->written : wanted)};
    if (memo->written && !is_overtaken) {
        if (reason.kind == REASON_UPDATED)
            registration_compare(memo->written, wanted, &reason.changes);
        type_free(&type_registration, TAKE(memo->written));
    }
    memo->is_unwritten = false;
    record(entry, reason);
}

void reasons_echoed(struct service_entry *entry)
{
    const struct registration *sent = &entry->wanted.registration;
    const struct registry_echo *echo = reconciler_echo(entry->registry->reconciler, sent->id);
    struct reason reason = {.kind = REASON_FILLED_IN};
    if (echo->service)
        registration_find_additions(sent, echo->service, false, &reason.changes);
    if (echo->sidecar && sent->sidecar)
        registration_find_additions(sent->sidecar, echo->sidecar, true, &reason.changes);
    if (reason.changes.len)
        record(entry, reason);
}

static void follow_foreign_checks(struct service_entry *entry, const struct registration *listed)
{
    const struct health_check *failing = NULL;
    vec_each (check, &listed->checks)
        if (!failing && check->status == HEALTH_CRITICAL && !registration_owns_check(listed->id, check->id))
            failing = check;
    char **known = &entry->memo.foreign_check;
    if (text_equal(*known, failing ? failing->id : NULL))
        return;
    if (*known)
        record(entry, (struct reason){.kind = REASON_CHECK_REMOVED, .check_id = reason_text_of(*known)});
    if (failing)
        record(entry, (struct reason){.kind = REASON_CHECK_RESULT,
                                      .check = reason_text_of(text_or(failing->name, failing->id)),
                                      .check_id = reason_text_of(failing->id),
                                      .text = reason_text_of(failing->notes)});
    text_set(known, failing ? failing->id : NULL);
    touch_note(entry);
}

void reasons_listed(struct service_entry *entry, const struct registration *listed)
{
    if (entry->memo.has_inherited_outage)
        reasons_outage(entry, NULL);
    /* The write went through, and its answer was lost. */
    if ((entry->memo.is_unwritten || entry->memo.written) &&
        reconciler_holds(entry->registry->reconciler, entry->wanted.registration.id))
        reasons_wrote(entry, WRITE_UPDATE, NULL);
    if (listed && is_in_consul(entry))
        follow_foreign_checks(entry, listed);
}

void reasons_refused(void *entry, const char *cause)
{
    record(entry, (struct reason){.kind = REASON_REFUSED, .text = reason_text_of(cause)});
}

void reasons_held_back(void *entry, const struct drift *drift)
{
    record(entry, about_drift(REASON_BREAKER, drift));
}

void reasons_outage(struct service_entry *entry, const char *cause)
{
    entry->memo.has_inherited_outage = false;
    if (!is_in_consul(entry) || entry->memo.is_in_outage == (cause != NULL))
        return;
    entry->memo.is_in_outage = cause != NULL;
    record(entry,
           (struct reason){.kind = cause ? REASON_OUTAGE : REASON_RECOVERED, .text = reason_text_of(cause)});
    touch_note(entry);
}

void reasons_withdrawn(struct service_entry *entry, const char *why)
{
    record(entry, (struct reason){.kind = REASON_WITHDRAWN, .text = text_dup(why)});
}

const char *reasons_for_withdrawal(const struct service_entry *entry, const struct allocation_view *view)
{
    if (view->withdrawn)
        return "its allocation was stopping";
    const char *why = WITHDRAWN_FOR_GOOD;
    vec_each (task, &view->tasks) {
        if (entry->wanted.task ? !text_equal(task->task->name, entry->wanted.task)
                               : task_hook(task->task) != HOOK_NONE)
            continue;
        if (task->running && task->withdrawn)
            return "its task was about to be stopped";
        if (!task->running && (task->started_at || task->finished))
            why = "its task was no longer running";
    }
    return why;
}

void reasons_invalid(struct allocation_services *handle, const char *service, const char *task,
                     const char *problem)
{
    AUTO(free_text) char *name = reason_text_of(text_or(service, "?"));
    AUTO(free_text) char *owner = text_dup(task);
    hand_over(handle, &(struct journal){.service_id = name, .service = name, .task = owner},
              &(struct reason){.kind = problem ? REASON_INVALID : REASON_WITHDRAWN,
                               .text = reason_text_of(text_or(problem, WITHDRAWN_FOR_GOOD))});
}

/* ---- Checks ---- */

static nanos on_wall_clock(nanos monotonic)
{
    return monotonic ? clock_wall() - (clock_monotonic() - monotonic) : 0;
}

static struct reason about_check(const struct entry_check *check, enum reason_kind kind)
{
    return (struct reason){.kind = kind,
                           .status = check->runner.machine.state.status,
                           .check = reason_text_of(check->check->name),
                           .check_id = text_dup(check->check->id)};
}

static struct reason with_output(const struct entry_check *check, enum reason_kind kind, const char *output)
{
    struct reason reason = about_check(check, kind);
    bool is_dull = kind == REASON_CHECK_RESULT && reason.status == HEALTH_PASSING;
    reason.text = health_output_excerpt(&check->check->definition, output,
                                        is_dull ? PASSING_OUTPUT_MAX : REASON_TEXT_MAX);
    return reason;
}

static void add_terms(struct reason *reason, const struct entry_check *check)
{
    const struct check_role *role = check->role;
    reason->task = text_dup(role->task);
    reason->watch = NEW(struct watch_terms);
    *reason->watch = (struct watch_terms){
        .run = role->run_is_whole ? on_wall_clock(role->run) : 0,
        .grace = role->restart_grace,
        .interval = check->check->definition.interval,
        .limit = role->restart_limit,
        .failing_since = on_wall_clock(check->watch.unhealthy_since),
        .had_passed = check->runner.machine.state.has_passed,
    };
}

void reasons_check_began(struct entry_check *check)
{
    const struct check_role *role = check->role;
    check->memo = (struct check_memo){.times_startup =
                                          role->run_is_whole && clock_monotonic() - role->run < SAME_MOMENT};
    struct reason reason = about_check(check, REASON_CHECK_BEGAN);
    if (role->restart_limit || role->restart_grace)
        add_terms(&reason, check);
    record(check->entry, reason);
}

void reasons_check_resumed(struct entry_check *check)
{
    const struct check_state *state = &check->runner.machine.state;
    check->memo = (struct check_memo){.output_hash = hash_add_text(0, entry_check_output(check)),
                                      .status = state->status,
                                      .has_result = state->is_evidence};
}

void reasons_check_read(struct entry_check *check)
{
    const struct check_state *state = &check->runner.machine.state;
    struct check_memo *memo = &check->memo;
    if (!state->is_evidence) {
        if (memo->has_result)
            record(check->entry, about_check(check, REASON_CHECK_UNKNOWN));
        memo->has_result = false;
        return;
    }
    bool is_same = memo->has_result && memo->status == state->status;
    if (is_same && (state->status == HEALTH_PASSING || check->runner.machine.latest != state->status))
        return;
    const char *output = entry_check_output(check);
    uint64_t hash = hash_add_text(0, output);
    nanos now = clock_monotonic();
    if (is_same && (hash == memo->output_hash || now < memo->next_output_at))
        return;

    struct reason reason = with_output(check, is_same ? REASON_CHECK_OUTPUT : REASON_CHECK_RESULT, output);
    if (memo->times_startup && state->status == HEALTH_PASSING)
        reason.startup = now - check->role->run;
    *memo = (struct check_memo){hash, is_same ? now + OUTPUT_GAP : 0, state->status, true,
                                memo->times_startup && !reason.startup};
    record(check->entry, reason);
}

void reasons_check_removed(struct entry_check *check)
{
    record(check->entry, about_check(check, REASON_CHECK_REMOVED));
}

void reasons_check_restart(struct entry_check *check, const char *output)
{
    struct reason reason = with_output(check, REASON_CHECK_RESTART, output);
    add_terms(&reason, check);
    record(check->entry, reason);
}
