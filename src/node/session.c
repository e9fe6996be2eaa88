#include "node/session.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "model/job.h"
#include "net/http.h"
#include "net/loop.h"

#define REPORT_PATIENCE (100 * MILLISECOND)
/* Enough for a server that starts with us to have opened its port. */
enum {
    QUIET_FAILURES = 3
};

/* One kind of call, of which one at a time is under way. */
struct errand {
    const char *purpose;
    struct server_call *call;
    struct timer timer;
    unsigned failures;
};

struct session {
    struct server_link *servers;
    const struct node *self;
    const struct session_hooks *hooks;
    void *context;

    bool is_registered;
    struct session_standing standing;
    bool self_is_stale; /* The servers have not been sent the latest. */
    struct errand presence, poll, status;
    nanos presence_sent_at;

    uint64_t index;
    VEC(const struct job *) jobs; /* Those in use, which the servers need not send again. */
    struct list waiting, sending; /* Of report slots. */
};

static void send_presence(struct timer *timer);
static void send_poll(struct timer *timer);
static void send_status(struct timer *timer);

static void errand_stop(struct errand *errand)
{
    server_call_cancel(TAKE(errand->call));
    timer_stop(&errand->timer);
}

/* Brings its next call forward to `delay` from now. */
static void errand_hasten(struct errand *errand, nanos delay, void (*send)(struct timer *))
{
    nanos when = clock_monotonic() + delay;
    if (!errand->call &&
        (!timer_is_set(&errand->timer) || (when < errand->timer.deadline && !errand->failures)))
        timer_set(&errand->timer, when, send);
}

/* True if the call went well. Otherwise it will be made again. */
static bool errand_end(struct session *session, struct errand *errand, const struct error *err,
                       void (*send)(struct timer *))
{
    errand->call = NULL;
    if (!err) {
        if (errand->failures > QUIET_FAILURES)
            log_info("node", "can %s again", errand->purpose);
        errand->failures = 0;
        return true;
    }
    log_at(errand->failures == QUIET_FAILURES ? LOG_WARN : LOG_DEBUG, "node",
           "cannot %s, and will keep trying while tasks run on: %s", errand->purpose, err->message);
    timer_set_after(&errand->timer, server_retry_delay(errand->failures++), send);
    if (err->kind == ERROR_NOT_FOUND && session->is_registered) {
        session->is_registered = false;
        session->index = 0;
        errand_stop(&session->poll);
        session_register_again(session);
    }
    return false;
}

/* ---- Registering, and heartbeats ---- */

struct session_standing session_standing(const struct session *session)
{
    return session ? session->standing : (struct session_standing){0};
}

static void expect_heartbeat(struct session *session, const struct cluster_session *terms)
{
    session->standing = (struct session_standing){true, terms->is_ineligible};
    nanos delay = session->self_is_stale ? 0 : MAX(terms->heartbeat_interval, 100 * MILLISECOND);
    timer_set_after(&session->presence.timer, delay, send_presence);
    session->hooks->heard(session->context, nanos_add(session->presence_sent_at, terms->heartbeat_interval));
}

static void on_heartbeat(void *context, void *reply, const struct error *err)
{
    struct session *session = context;
    if (errand_end(session, &session->presence, err, send_presence)) {
        expect_heartbeat(session, reply);
        return;
    }
    /* A long poll to a server that has gone silent would otherwise hang for minutes. */
    if (session->poll.call && err->kind == ERROR_UNAVAILABLE) {
        errand_stop(&session->poll);
        errand_hasten(&session->poll, 0, send_poll);
    }
}

static void on_registered(void *context, void *reply, const struct error *err)
{
    struct session *session = context;
    if (!errand_end(session, &session->presence, err, send_presence)) {
        session->self_is_stale = true;
        return;
    }
    session->is_registered = true;
    expect_heartbeat(session, reply);
    errand_hasten(&session->poll, 0, send_poll);
    errand_hasten(&session->status, 0, send_status);
    session->hooks->joined(session->context, reply);
}

static void send_presence(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, presence.timer);
    struct server_request request = {.path = CLUSTER_HEARTBEAT_PATH,
                                     .reply_type = &type_cluster_session,
                                     .done = on_heartbeat,
                                     .context = session};
    if (session->self_is_stale) {
        request.path = CLUSTER_REGISTER_PATH;
        request.body_type = &type_node;
        request.body = session->self;
        request.done = on_registered;
    }
    session->self_is_stale = false;
    session->presence_sent_at = clock_monotonic();
    session->presence.call = server_link_call(session->servers, &request);
}

void session_register_again(struct session *session)
{
    session->self_is_stale = true;
    errand_hasten(&session->presence, 0, send_presence);
}

/* ---- Allocations from the servers ---- */

static const struct job *find_job(const struct session *session, uint64_t index)
{
    vec_each (job, &session->jobs)
        if ((*job)->job_modify_index == index)
            return *job;
    return NULL;
}

/* Servers that have lost their data count from the beginning again, so with a new start no index may be
 * taken to mean the job that it once did. */
static void forget_jobs(struct session *session)
{
    for (size_t i = session->jobs.len; i-- > 0;)
        if (session->index == 0 || session->jobs.items[i]->record.references == 1) {
            record_unref(session->jobs.items[i]);
            vec_remove(&session->jobs, i);
        }
}

static void on_changes(void *context, void *reply, const struct error *err)
{
    struct session *session = context;
    struct cluster_changes *changes = reply;
    if (!errand_end(session, &session->poll, err, send_poll))
        return;
    vec_each (job, &changes->jobs)
        if (!find_job(session, (*job)->job_modify_index))
            vec_push(&session->jobs, record_ref(*job));
    vec_each (item, &changes->allocations) {
        AUTO(unref_record) struct allocation *allocation = *item;
        record_assign(&allocation->job, find_job(session, allocation->job_index));
        *item = record_pack(allocation);
    }
    session->index = changes->index;
    errand_hasten(&session->poll, 0, send_poll);
    session->hooks->changed(session->context, changes);
}

static void send_poll(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, poll.timer);
    if (!session->is_registered)
        return;
    forget_jobs(session);
    struct cluster_poll poll = {.index = session->index};
    vec_each (job, &session->jobs)
        vec_push(&poll.known_jobs, (*job)->job_modify_index);
    session->poll.call = server_link_call(
        session->servers,
        &(struct server_request){CLUSTER_ALLOCATIONS_PATH, &type_cluster_poll, &poll, &type_cluster_changes,
                                 CLUSTER_WAIT_MAX + MINUTE, on_changes, session});
    vec_clear(&poll.known_jobs);
}

/* ---- Reports to the servers ---- */

static void on_status_sent(void *context, void *reply UNUSED, const struct error *err)
{
    struct session *session = context;
    list_each (slot, &session->sending, struct report_slot, sending) {
        link_remove(&slot->sending);
        if (err && !link_is_listed(&slot->waiting))
            list_append(&session->waiting, &slot->waiting);
        if (!err && slot->last_reason_sent && slot->reasons_delivered)
            slot->reasons_delivered(slot, slot->last_reason_sent);
    }
    if (errand_end(session, &session->status, err, send_status) && list_first(&session->waiting))
        errand_hasten(&session->status, 0, send_status);
}

static size_t report_size(const struct allocation_report *report)
{
    AUTO(buf_clear) struct buf text = {0};
    json_encode(&type_allocation_report, report, JSON_INTERNAL, &text);
    return text.len;
}

static void send_status(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, status.timer);
    if (!session->is_registered || !list_first(&session->waiting))
        return;
    /* It borrows what is in its reports. */
    struct cluster_status status = {.boot = hash_add_text(0, clock_boot_id()), .sent_at = clock_monotonic()};
    size_t size = 0;
    list_each (slot, &session->waiting, struct report_slot, waiting) {
        if (status.reports.len == CLUSTER_REPORTS_MAX || size > HTTP_MAX_BODY_BYTES / 8)
            break;
        size += report_size(slot->report);
        vec_push(&status.reports, *slot->report);
        slot->last_reason_sent = 0;
        vec_each (journal, &slot->report->journals)
            slot->last_reason_sent = MAX(slot->last_reason_sent, journal_last_sequence(journal));
        link_remove(&slot->waiting);
        list_append(&session->sending, &slot->sending);
    }
    session->status.call = server_link_call(
        session->servers, &(struct server_request){CLUSTER_STATUS_PATH, &type_cluster_status, &status,
                                                   .done = on_status_sent, .context = session});
    vec_clear(&status.reports);
}

void session_report(struct session *session, struct report_slot *slot, bool urgent)
{
    if (!link_is_listed(&slot->waiting))
        list_append(&session->waiting, &slot->waiting);
    errand_hasten(&session->status, urgent ? 0 : REPORT_PATIENCE, send_status);
}

void report_slot_withdraw(struct report_slot *slot)
{
    link_remove(&slot->waiting);
    link_remove(&slot->sending);
}

struct session *session_new(struct server_link *servers, const struct node *self,
                            const struct session_hooks *hooks, void *context)
{
    struct session *session = NEW(struct session);
    *session = (struct session){
        .servers = servers,
        .self = self,
        .hooks = hooks,
        .context = context,
        .presence.purpose = "reach the servers",
        .poll.purpose = "fetch allocations",
        .status.purpose = "report on allocations",
    };
    session_register_again(session);
    return session;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    errand_stop(&session->presence);
    errand_stop(&session->poll);
    errand_stop(&session->status);
    list_each (slot, &session->waiting, struct report_slot, waiting)
        report_slot_withdraw(slot);
    list_each (slot, &session->sending, struct report_slot, sending)
        report_slot_withdraw(slot);
    vec_each (job, &session->jobs)
        record_unref(*job);
    vec_clear(&session->jobs);
    free(session);
}
