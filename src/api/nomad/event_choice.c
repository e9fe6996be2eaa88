#include "api/nomad/event_choice.h"

#include "api/nomad/api.h"

#include <string.h>

/* Nomad's clients may name these. Nothing here makes such events. */
static const char *const silent_topics[] = {"NodeDrain", "ACLRoles",  "ACLAuthMethod", "ACLBindingRule",
                                            "CSIVolume", "CSIPlugin", "HostVolume",    "Operator"};

static int refuse_topic(const char *name, struct error *err)
{
    AUTO(buf_clear) struct buf known = {0};
    for (size_t at = 0; event_topic_at(at); at++)
        buf_printf(&known, "%s%s", at ? ", " : "", event_topic_at(at)->name);
    return error_of_kind(err, ERROR_INVALID, "Invalid topic query: \"%s\" is none of %s", name, known.data);
}

static int add_topic(struct event_choice *choice, const char *text, struct error *err)
{
    size_t name_len = strcspn(text, ":");
    AUTO(free_text) char *name = mem_dup(text, name_len);
    const char *key = text[name_len] ? text + name_len + 1 : "*";
    for (size_t i = 0; i < ARRAY_LEN(silent_topics); i++)
        if (text_equal(name, silent_topics[i]))
            return 0;
    const struct event_topic *topic = event_topic_named(name);
    if (!topic && !text_equal(name, "*"))
        return refuse_topic(name, err);
    vec_push(&choice->topics, (struct topic_choice){topic, text_equal(key, "*") || !*key ? NULL : key});
    return 0;
}

int event_choice_read(const struct http_request *request, struct event_choice *choice, struct error *err)
{
    choice->namespace = request_namespace(request);
    vec_each (parameter, &request->query)
        if (text_equal(parameter->name, "topic") && add_topic(choice, parameter->value, err) < 0)
            return -1;
    return http_query(request, "topic") ? 0 : add_topic(choice, "*", err);
}

void event_choice_clear(struct event_choice *choice)
{
    vec_clear(&choice->topics);
}

static bool has_key(const struct event_keys *keys, const char *wanted)
{
    for (size_t i = 0; i < keys->filter_count; i++)
        if (text_equal(keys->filters[i], wanted))
            return true;
    return text_equal(keys->key, wanted);
}

bool event_choice_takes(const struct event_choice *choice, const struct change_event *event,
                        const struct rights *rights)
{
    vec_each (wanted, &choice->topics) {
        if (wanted->topic && wanted->topic != event->topic)
            continue;
        struct event_keys keys = event->topic->keys(event);
        if (wanted->key && !has_key(&keys, wanted->key))
            continue;
        return (!keys.namespace || text_equal(choice->namespace, "*") ||
                text_equal(choice->namespace, keys.namespace)) &&
               event_is_shown_to(event->topic, &keys, rights);
    }
    return false;
}

static bool any_topic_is_open_to(const struct rights *rights, const char *namespace)
{
    for (size_t at = 0; event_topic_at(at); at++)
        if (event_topic_is_open_to(event_topic_at(at), rights, namespace))
            return true;
    return false;
}

/* A token that is shown nothing at all learns of no mistake in its query either. */
bool event_request_is_allowed(const struct http_request *request, const struct rights *rights,
                              struct error *refusal)
{
    AUTO(event_choice_clear) struct event_choice choice = {0};
    event_choice_read(request, &choice, &(struct error){0});
    vec_each (wanted, &choice.topics) {
        if (wanted->topic && !event_topic_is_open_to(wanted->topic, rights, choice.namespace)) {
            error_set(refusal, "the token may not read the topic %s", wanted->topic->name);
            return false;
        }
    }
    if (any_topic_is_open_to(rights, choice.namespace))
        return true;
    error_set(refusal, "the token may read no topic in that namespace");
    return false;
}
