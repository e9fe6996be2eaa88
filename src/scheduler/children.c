#include "scheduler/children.h"

#include "lang/cron.h"

#include <inttypes.h>

#define AT(member) offsetof(struct dispatch, member)
static const struct field dispatch_fields[] = {
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Payload", NULL, &type_bytes, AT(payload)},
    {"Meta", NULL, &type_strmap, AT(meta)},
    {"IdPrefixTemplate", NULL, &type_string, AT(id_prefix)},
    {"IdempotencyToken", NULL, &type_string, AT(idempotency_token)},
    {0},
};
#undef AT
const struct type type_dispatch = STRUCT_TYPE(struct dispatch, dispatch_fields);

#define AT(member) offsetof(struct launch, member)
static const struct field launch_fields[] = {
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"Time", NULL, &type_int, AT(time)},
    RECORD_FIELDS,
    {0},
};
#undef AT
static const struct type type_launch = STRUCT_TYPE(struct launch, launch_fields);

static struct key launch_key(const void *record)
{
    const struct launch *launch = record;
    return KEY(launch->namespace, launch->job_id);
}

const struct table launches_table = {"launches", &type_launch, 1, {launch_key}};

/* A child's ID starts with its parent's, but so may a stranger's. */
#define children_each(child, state, parent)                                                                 \
    cursor_each (child, struct listing,                                                                     \
                 state_find_prefix(state, &listings_table, BY_KEY, KEY((parent)->namespace, (parent)->id))) \
        if (text_equal((child)->job->parent_id, (parent)->id))

struct children_summary summarize_children(const struct state *state, const struct listing *parent)
{
    int64_t counts[JOB_DEAD + 1] = {0};
    children_each (child, state, parent) {
        counts[child->status]++;
    }
    return (struct children_summary){counts[JOB_PENDING], counts[JOB_RUNNING], counts[JOB_DEAD]};
}

const struct listing *latest_child(const struct state *state, const struct listing *parent)
{
    const struct listing *latest = NULL;
    children_each (child, state, parent) {
        if (!latest || child->record.create_index > latest->record.create_index)
            latest = child;
    }
    return latest;
}

/* Takes `id`. */
static struct job *new_child(const struct job *parent, char *id)
{
    struct job *child = record_edit(parent);
    text_set(&child->parent_id, parent->id);
    text_set(&child->name, id);
    text_replace(&child->id, id);
    return child;
}

static int register_child(struct transaction *tx, const struct job *child, struct outcome *outcome,
                          struct error *err)
{
    struct job_registration registration = {.job = child,
                                            .from_server = true,
                                            .trigger = child->dispatched ? TRIGGER_JOB_REGISTER
                                                                         : TRIGGER_PERIODIC_JOB};
    return job_register(tx, &registration, outcome, err);
}

static int check_payload(const struct parameterized *rules, const struct buf *payload, struct error *err)
{
    if (payload->len > DISPATCH_PAYLOAD_MAX)
        return error_of_kind(err, ERROR_TOO_LARGE, "the payload has %zu bytes, and the limit is 16 KiB",
                             payload->len);
    if (rules->payload == PAYLOAD_REQUIRED && payload->len == 0)
        return error_of_kind(err, ERROR_INVALID, "the job requires a payload");
    if (rules->payload == PAYLOAD_FORBIDDEN && payload->len > 0)
        return error_of_kind(err, ERROR_INVALID, "the job forbids a payload");
    return 0;
}

static int check_meta(const struct parameterized *rules, const struct strmap *meta, struct error *err)
{
    vec_each (pair, meta)
        if (!strlist_has(&rules->meta_required, pair->key) && !strlist_has(&rules->meta_optional, pair->key))
            return error_of_kind(err, ERROR_INVALID, "the job does not permit the meta key \"%s\"",
                                 pair->key);
    vec_each (key, &rules->meta_required)
        if (!strmap_get(meta, *key))
            return error_of_kind(err, ERROR_INVALID, "the job requires the meta key \"%s\"", *key);
    return 0;
}

static int check_dispatch(const struct job *parent, const struct dispatch *dispatch, struct error *err)
{
    if (!parent->parameterized || parent->dispatched)
        return error_of_kind(err, ERROR_INVALID, "Specified job \"%s\" is not a parameterized job",
                             parent->id);
    if (parent->stop)
        return error_of_kind(err, ERROR_INVALID, "Specified job \"%s\" is stopped", parent->id);
    for (const char *at = text_or_empty(dispatch->id_prefix); *at; at++)
        if ((unsigned char)*at <= ' ' || at - dispatch->id_prefix >= 128)
            return error_of_kind(err, ERROR_INVALID,
                                 "an ID's prefix has at most 128 bytes, and no white space");
    if (check_payload(parent->parameterized, &dispatch->payload, err) < 0)
        return -1;
    return check_meta(parent->parameterized, &dispatch->meta, err);
}

const struct listing *job_dispatch(struct transaction *tx, const struct listing *parent,
                                   const struct dispatch *dispatch, struct outcome *outcome,
                                   struct error *err)
{
    if (check_dispatch(parent->job, dispatch, err) < 0)
        return NULL;
    if (!text_is_empty(dispatch->idempotency_token)) {
        children_each (earlier, tx->state, parent) {
            if (text_equal(earlier->job->dispatch_idempotency_token, dispatch->idempotency_token))
                return earlier;
        }
    }
    const char *prefix = text_or_empty(dispatch->id_prefix);
    AUTO(unref_record)
    struct job *child = new_child(parent->job, text_format("%s/dispatch-%s%s%" PRId64 "-%.8s", parent->id,
                                                           prefix, *prefix ? "-" : "", tx->now / SECOND,
                                                           random_uuid(tx->random).text));
    child->dispatched = true;
    text_set(&child->dispatch_idempotency_token, dispatch->idempotency_token);
    type_copy(&type_bytes, &child->payload, &dispatch->payload);
    strmap_set_all(&child->meta, &dispatch->meta);
    return register_child(tx, child, outcome, err) < 0 ? NULL
                                                       : transaction_listing(tx, child->namespace, child->id);
}

bool job_is_on_schedule(const struct job *job)
{
    return job->periodic && job->periodic->enabled && !job->stop && (!job->parameterized || job->dispatched);
}

static nanos next_of(const char *spec, const struct zone *zone, nanos after)
{
    struct cron cron;
    return cron_parse(spec, &cron, NULL) < 0 ? NANOS_NEVER : cron_next(&cron, zone, after);
}

nanos periodic_next(const struct periodic *periodic, const struct zone *zone, nanos after)
{
    nanos soonest = next_of(periodic->spec, zone, after);
    vec_each (spec, &periodic->specs) {
        nanos next = next_of(*spec, zone, after);
        soonest = MIN(soonest, next);
    }
    return soonest;
}

nanos periodic_due(const struct state *state, const struct listing *parent, const struct zone *zone)
{
    const struct launch *last = state_get(state, &launches_table, KEY(parent->namespace, parent->id));
    return periodic_next(parent->job->periodic, zone, MAX(parent->job->submit_time, last ? last->time : 0));
}

static int launch_child(struct transaction *tx, const struct job *parent, nanos time, struct outcome *outcome,
                        struct error *err)
{
    AUTO(unref_record)
    struct job *child = new_child(parent, text_format("%s/periodic-%" PRId64, parent->id, time / SECOND));
    type_free(&type_periodic, TAKE(child->periodic));
    return register_child(tx, child, outcome, err);
}

int periodic_force(struct transaction *tx, const struct listing *parent, struct outcome *outcome,
                   struct error *err)
{
    if (!parent->job->periodic)
        return error_of_kind(err, ERROR_INVALID, "can't force launch non-periodic job");
    if (!job_is_on_schedule(parent->job))
        return error_of_kind(err, ERROR_INVALID,
                             "can't force launch job \"%s\": it is stopped, disabled or parameterized",
                             parent->id);
    return launch_child(tx, parent->job, tx->now, outcome, err);
}

int periodic_launch(struct transaction *tx, const struct listing *parent, nanos due, struct outcome *outcome,
                    struct error *err)
{
    struct launch *launch = record_new(&type_launch);
    launch->namespace = text_dup(parent->namespace);
    launch->job_id = text_dup(parent->id);
    launch->time = MAX(due, tx->now);
    batch_put(&tx->batch, &launches_table, launch);

    struct children_summary children = summarize_children(tx->state, parent);
    if (parent->job->periodic->prohibit_overlap && children.pending + children.running > 0)
        return 0;
    return launch_child(tx, parent->job, due, outcome, err);
}
