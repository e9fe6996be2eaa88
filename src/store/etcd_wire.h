/* What is said to etcd's JSON gateway, and what it answers. */
#pragma once

#include "base/json.h"

/* Numbers come as strings: see etcd_number. */
struct etcd_pair {
    struct buf key, value;
    char *mod_revision, *lease;
    bool is_deleted; /* Set by a mirror. */
};

struct etcd_pairs {
    VEC_OF(struct etcd_pair);
};

struct etcd_event {
    char *type;
    struct etcd_pair pair;
};

/* Every kind of reply, since they share most of their members and omit what is empty. */
struct etcd_reply {
    struct etcd_header {
        char *revision;
    } header;
    struct etcd_pairs pairs;
    bool more;
    bool succeeded;
    VEC(struct etcd_reply) responses;
    struct etcd_reply *response_range;
    char *id, *ttl;
    VEC(struct etcd_event) events;
    bool canceled;

    struct etcd_reply *result; /* Callers are given this one, if there is one. */
    struct value error;
    int64_t code;
};

extern const struct type type_etcd_pairs, type_etcd_reply;

int64_t etcd_number(const char *text);
/* The one pair that a range found, or that a transaction's last operation did; or NULL. */
const struct etcd_pair *etcd_found(const struct etcd_reply *reply);

/* Parts of requests. A key is `prefix` followed by `name`. */
void etcd_write_key(struct json_writer *json, const char *prefix, const char *name);
/* "key" and "range_end" for all under a prefix that ends with a slash, from the key `from` if not NULL. */
void etcd_write_range(struct json_writer *json, const char *prefix, const struct buf *from);
/* Items of a transaction's lists. A revision of 0 means that the key is absent. `lease` may be NULL. */
void etcd_write_unchanged(struct json_writer *json, const char *key, int64_t mod_revision);
void etcd_write_get(struct json_writer *json, const char *key);
void etcd_write_put(struct json_writer *json, const char *prefix, const char *name, const struct buf *value,
                    const char *lease);
/* Opens {"<kind>":{ for any other operation; the second closes it. */
void etcd_begin_operation(struct json_writer *json, const char *kind);
void etcd_end_operation(struct json_writer *json);
