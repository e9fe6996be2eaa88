/* The topics of the event stream: which changes make events, how they are shown, and who may see them.
 * An event only refers to records, and nothing is encoded until somebody reads it. See docs/events.md. */
#pragma once

#include "base/json.h"
#include "model/rights.h"
#include "state/batch.h"

enum {
    EVENT_MAX_FILTER_KEYS = 4
};

struct change_event {
    const struct event_topic *topic;
    const char *type;
    const void *record;          /* As it became, or as it was before its deletion. */
    const void *related;         /* Whatever else its topic needs in order to show it, or NULL. */
    const struct reason *reason; /* If the record is a journal: which of its reasons. */
};

struct change_events {
    VEC_OF(struct change_event);
};

/* Borrowed from an event's records. */
struct event_keys {
    const char *key;
    const char *namespace; /* NULL for what is in none. */
    size_t filter_count;
    const char *filters[EVENT_MAX_FILTER_KEYS];
};

enum event_audience {
    AUDIENCE_MANAGEMENT,
    AUDIENCE_JOBS,
    AUDIENCE_SERVICES, /* The same, and every task. */
    AUDIENCE_NODES,
    AUDIENCE_POOLS,
    AUDIENCE_VARIABLES,
    AUDIENCE_KV,
};

struct event_topic {
    const char *name;
    enum event_audience audience;
    struct event_keys (*keys)(const struct change_event *event);
    void (*write)(struct json_writer *json, const struct change_event *event);
};

/* In any case, or NULL. */
const struct event_topic *event_topic_named(const char *name);
/* NULL past the last. */
const struct event_topic *event_topic_at(size_t at);

/* Adds the events of a batch that has been applied to `state`. They hold references. */
void events_of_batch(const struct batch *batch, const struct state *state, struct change_events *out);
void change_events_clear(struct change_events *events);
/* About how much memory the event keeps from being freed. */
size_t event_weight(const struct change_event *event);

void event_write(struct json_writer *json, const struct change_event *event, uint64_t index,
                 bool with_payload);

/* Whether these rights could be shown anything of the topic in that namespace, which may be "*". */
bool event_topic_is_open_to(const struct event_topic *topic, const struct rights *rights,
                            const char *namespace);
bool event_is_shown_to(const struct event_topic *topic, const struct event_keys *keys,
                       const struct rights *rights);

/* For event_changes.c. */
extern const struct event_topic job_topic, allocation_topic, deployment_topic, evaluation_topic, node_topic,
    node_pool_topic, service_topic, acl_token_topic, acl_policy_topic, acl_role_topic, variable_topic,
    kv_topic, check_topic, registration_topic;
