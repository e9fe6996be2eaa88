/* The catalog's records in the shapes of Consul's answers, which filters also select from.
 * A view borrows from the records that it was made of. */
#pragma once

#include "catalog/answers.h"

/* Owns its tagged addresses, which have Consul's defaults added. */
struct service_view {
    struct registration service;
    uint64_t create_index, modify_index;
};

/* Consul shows an empty object here. */
struct hidden_definition {
    char unused;
};

struct check_view {
    const char *node;
    struct health_check check;
    const char *service_id, *service_name;
    struct strlist service_tags;
    const char *type;
    struct hidden_definition definition;
    struct check_stamp stamp;
};

struct check_views {
    VEC_OF(struct check_view);
};

struct instance_view {
    struct catalog_node node;
    struct service_view service;
    struct check_views checks; /* The node's, and then its own. */
};

extern const struct type type_node_view, /* of a struct catalog_node */
    type_service_view, type_check_view,  /* of those structs */
    type_health_view, type_flat_view; /* of a struct instance_view: nested, and as catalog/service has it */

struct service_view service_view_of(const struct catalog_entry *entry);
void service_view_clear(struct service_view *view);
struct instance_view instance_view_of(struct instance instance);
void instance_view_clear(struct instance_view *view);

/* Adds the entry's checks or, with no entry, the node's. Release the list with vec_clear. */
void check_views_add(struct check_views *views, const struct catalog_node *node,
                     const struct catalog_entry *entry);
/* Adds the node's checks and those of all its services. */
void check_views_add_node(struct check_views *views, const struct question *question,
                          const struct catalog_node *node);

/* Whether the node suits ?dc= and every ?node-meta=. */
bool question_wants_node(const struct question *question, const struct catalog_node *node);
/* Writes the value if ?filter= matches it. */
void question_offer(struct question *question, const struct type *type, const void *value);

enum instance_search {
    SEARCH_BY_NAME,
    SEARCH_BY_DESTINATION
};

/* Lists the instances of the service that the route names, as `type`, if they are at least that healthy. */
int question_list_instances(struct question *question, enum instance_search search, enum health_status least,
                            const struct type *type, struct error *err);
