/* What the agent tells a muster-proxy: all that it knows, as one line of JSON (JSON_INTERNAL), each time
 * that any of it changes. The proxy connects to a unix socket, and says nothing.
 *
 * A proxy outlives the agent. So where a new agent does not know something yet, the proxy keeps what it
 * had; and it passes over a line of a later version. */
#pragma once

#include "model/registration.h"

/* The socket of that task, at the top of its allocation's directory. */
char *mesh_feed_socket_name(const char *task);

enum {
    MESH_FEED_VERSION = 1
};

/* All in PEM. Empty when not known. */
struct mesh_identity {
    char *roots, *certificate, *key;
};

struct mesh_rule {
    char *source; /* A service's name, or "*". */
    bool allows;
};

struct mesh_intentions {
    bool are_known;
    VEC(struct mesh_rule) rules; /* The first that matches decides. */
    bool allow_others;
};

struct mesh_instance {
    char *address;
    int64_t port;
};

struct mesh_instances {
    bool are_known;
    VEC(struct mesh_instance) healthy;
};

struct mesh_upstream {
    char *service;
    char *datacenter; /* Empty for our own. */
    char *bind_address;
    int64_t bind_port;
    struct mesh_instances instances;
};

struct mesh_settings {
    int64_t version;
    char *service;
    char *bind_address;
    int64_t bind_port;
    char *local_address;
    int64_t local_port;
    char *metrics_address; /* "host:port", or empty. */
    VEC(struct registration_path) paths;
    VEC(struct mesh_upstream) upstreams;
    struct mesh_identity identity;
    struct mesh_intentions intentions;
};

extern const struct type type_mesh_settings, type_mesh_identity, type_mesh_intentions, type_mesh_instances;
DEFINE_CLEAR(mesh_settings_clear, struct mesh_settings, type_mesh_settings)

/* Fills zeroed settings with what a sidecar's entry says. */
void mesh_settings_from(const struct registration_proxy *proxy, struct mesh_settings *out);
/* Copies into `next` whatever it does not know, and `before` did. */
void mesh_settings_inherit(struct mesh_settings *next, const struct mesh_settings *before);

bool mesh_intentions_allow(const struct mesh_intentions *intentions, const char *source);

/* The parts of "spiffe://<trust domain>/ns/default/dc/<datacenter>/svc/<service>". */
struct mesh_name {
    char trust_domain[128], datacenter[128], service[256];
};

/* False for anything else, such as an agent's name or one in another namespace. */
bool mesh_name_parse(const char *uri, struct mesh_name *out);
