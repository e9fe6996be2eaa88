/* A registry's credentials: from the job, else the plugin's Docker config file, else its helper. */
#pragma once

#include "model/driver_config.h"
#include "net/subprocess.h"

struct credentials_search {
    struct subprocess *helper;
    char *helper_name, *server;
    /* Gets the value for X-Registry-Auth, or NULL for none; or else `err`. */
    void (*done)(struct credentials_search *, const char *header, const struct error *err);
};

/* Set `done` first. It is called once, perhaps before this returns. */
void credentials_find(struct credentials_search *search, const char *registry,
                      const struct docker_auth *from_job);
/* Stops a search, or frees what a finished one holds. */
void credentials_search_clear(struct credentials_search *search);
