#include "server/launcher.h"

#include "base/log.h"
#include "scheduler/children.h"
#include "server/internal.h"

/* One for each job that is periodic, or just stopped being so. All that it decides comes from the state. */
struct alarm {
    struct launcher *launcher;
    char *namespace, *id;
    char *key;
    struct timer timer;
};

struct launcher {
    struct server *server;
    struct store_observer observer;
    struct dict alarms;
};

int job_next_launch(const struct job *job, nanos now, nanos *next, struct error *err)
{
    *next = 0;
    AUTO(zone_clear) struct zone zone = {0};
    if (job->periodic && zone_load(job->periodic->time_zone, &zone, err) < 0)
        return -1;
    nanos due = job_is_on_schedule(job) ? periodic_next(job->periodic, &zone, now) : NANOS_NEVER;
    *next = due == NANOS_NEVER ? 0 : due;
    return 0;
}

static void alarm_free(struct alarm *alarm)
{
    dict_remove(&alarm->launcher->alarms, alarm->key);
    timer_stop(&alarm->timer);
    free(alarm->namespace);
    free(alarm->id);
    free(alarm->key);
    free(alarm);
}

static void retire(struct alarm *alarm, struct transaction *tx)
{
    struct server *server = alarm->launcher->server;
    const struct launch *last = state_get(tx->state, &launches_table, KEY(alarm->namespace, alarm->id));
    alarm_free(alarm);
    if (last) {
        batch_delete(&tx->batch, &launches_table, last);
        server_commit(server, tx, NULL, NULL, NULL);
    }
}

/* Returns how long to wait before looking again. */
static nanos launch_if_due(struct server *server, struct transaction *tx, const struct listing *parent)
{
    AUTO(zone_clear) struct zone zone = {0};
    struct error err;
    if (zone_load(parent->job->periodic->time_zone, &zone, &err) == 0) {
        nanos due = periodic_due(tx->state, parent, &zone);
        if (due > tx->now)
            return MIN(due - tx->now, CLOCK_RECHECK);
        struct outcome outcome = {0};
        if (periodic_launch(tx, parent, due, &outcome, &err) == 0 &&
            server_commit(server, tx, NULL, NULL, &err) == 0) {
            log_info("server", "job \"%s\": %s", parent->id,
                     *outcome.eval_id.text
                         ? "launched"
                         : "launch skipped: an earlier one still runs, and it has prohibit_overlap");
            /* Soon enough for a job that runs every second, and a pause should the write fail. */
            return 250 * MILLISECOND;
        }
    }
    log_error("server", "job \"%s\" cannot launch: %s", parent->id, err.message);
    return CLOCK_RECHECK;
}

static void on_alarm(struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    struct server *server = alarm->launcher->server;
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    AUTO(unref_record)
    const struct listing *parent = record_ref(state_listing(tx.state, alarm->namespace, alarm->id));
    if (parent && job_is_on_schedule(parent->job))
        timer_set_after(timer, launch_if_due(server, &tx, parent), on_alarm);
    else
        retire(alarm, &tx);
}

static void look_at(struct launcher *launcher, const struct listing *listing)
{
    if (!listing || !listing->job->periodic)
        return;
    AUTO(free_text) char *key = text_format("%s/%s", listing->namespace, listing->id);
    struct alarm *alarm = dict_get(&launcher->alarms, key);
    if (!alarm) {
        alarm = NEW(struct alarm);
        *alarm = (struct alarm){launcher, text_dup(listing->namespace), text_dup(listing->id), TAKE(key)};
        dict_put(&launcher->alarms, alarm->key, alarm);
    }
    timer_set_after(&alarm->timer, 0, on_alarm);
}

static void on_pending(struct store_observer *observer, const struct batch *batch)
{
    vec_each (change, &batch->changes)
        if (change->table == &listings_table && change->before != change->after)
            look_at(CONTAINER_OF(observer, struct launcher, observer),
                    change->after ? change->after : change->before);
}

struct launcher *launcher_start(struct server *server)
{
    struct launcher *launcher = NEW(struct launcher);
    *launcher = (struct launcher){.server = server, .observer.pending = on_pending};
    store_observe(server_store(server), &launcher->observer);
    cursor_each (listing, struct listing, state_all(store_pending(server_store(server)), &listings_table))
        look_at(launcher, listing);
    return launcher;
}

void launcher_stop(struct launcher *launcher)
{
    store_unobserve(&launcher->observer);
    dict_each (alarm, &launcher->alarms, struct alarm)
        alarm_free(alarm);
    dict_clear(&launcher->alarms);
    free(launcher);
}
