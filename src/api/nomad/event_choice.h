/* Which events a request for the stream asks for, and whether its caller may ask that. */
#pragma once

#include "api/nomad/event_topics.h"
#include "net/http_server.h"

struct topic_choice {
    const struct event_topic *topic; /* NULL for all. */
    const char *key;                 /* NULL for any. */
};

/* Borrows from the request. */
struct event_choice {
    VEC(struct topic_choice) topics;
    const char *namespace;
};

/* Fills a zeroed choice. Clear it even after a failure. */
int event_choice_read(const struct http_request *request, struct event_choice *choice, struct error *err);
void event_choice_clear(struct event_choice *choice);
bool event_choice_takes(const struct event_choice *choice, const struct change_event *event,
                        const struct rights *rights);

/* The caller must be able to see something of each topic that it names, and for "*" of any. */
bool event_request_is_allowed(const struct http_request *request, const struct rights *rights,
                              struct error *refusal);
