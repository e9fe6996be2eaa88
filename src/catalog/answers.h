/* Reads of the catalog over HTTP, all of which can block.
 *
 * Requests that ask the same share one answer, which is kept until a topic that it depends on changes. It is
 * then worked out once more, and those who wait are woken only if it has come out differently. So a reader
 * must depend on nothing but the request's path, query and rights, and the topics that it names. */
#pragma once

#include "catalog/catalog.h"
#include "lang/filter/filter.h"
#include "net/router.h"

#define CONTENT_HASH_HEADER "X-Consul-ContentHash"

/* What a reader is given, and fills in. */
struct question {
    const struct http_request *request;
    const struct catalog *catalog;
    const struct state *state;
    const struct filter *filter; /* NULL without ?filter=. */

    struct json_writer *json;
    int status;               /* 200 to begin with. */
    const char *content_type; /* Set it to a static string if `json->out` is given something else. */
    struct http_pairs headers;
    uint64_t index;
    struct waiter *waiter;
};

struct catalog_reader {
    /* A failure is replied at once, and nobody waits on it. */
    int (*read)(struct question *question, struct error *err);
    const struct type *filtered; /* What ?filter= applies to. With NULL, the parameter is ignored. */
};

void question_depends_on(struct question *question, enum catalog_topic topic, const char *name);

/* Whether the caller may see the entry, which may be NULL. One that no job made counts as the default
 * namespace's. Every reader of entries must ask. */
bool question_shows(const struct question *question, const struct catalog_entry *entry);

/* What differs between Consul's API and Nomad's. */
struct dialect {
    void (*set_index)(struct http_request *request, const struct catalog *catalog, uint64_t index);
    int bad_filter_status;
    const char *bad_filter_prefix;
};

struct answers *answers_new(void);
/* The HTTP servers are closed. */
void answers_free(struct answers *answers);

/* Replies, or holds the request until its ?index= or ?hash= is out of date. The route's `data` is a
 * struct catalog_reader. */
void catalog_answer(struct catalog *catalog, struct http_request *request, const struct dialect *dialect);
