/* From a task to the body of a request to create its container, with the plugin's guards applied. */
#pragma once

#include "base/json.h"
#include "node/drivers/backend.h"

struct spec_builder {
    struct json_writer *json;
    const struct run_request *request;
    const struct docker_config *config;
    const struct docker_plugin *plugin;
};

/* Returns the body for the caller to free, or NULL. What the job may not do is ERROR_INVALID. */
char *container_spec(const struct run_request *request, const struct docker_config *config,
                     const char *run_key, struct error *err);
/* Adds the port inside the container for each label that has one of its own. */
void container_port_map(const struct run_request *request, const struct docker_config *config,
                        struct driver_network *network);
/* `<task>-<allocation>`, as Nomad names it, in the characters that Docker takes. */
char *container_name(const struct run_id *id);

/* For the files that write the parts. The first three add nothing for an empty value. */
void spec_add_text(struct json_writer *json, const char *key, const char *text);
void spec_add_list(struct json_writer *json, const char *key, const struct strlist *list);
void spec_add_map(struct json_writer *json, const char *key, const struct strmap *map);
/* HostConfig's Binds, Mounts, Devices and VolumeDriver. */
int spec_add_storage(const struct spec_builder *spec, struct error *err);
